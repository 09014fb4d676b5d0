from pgchat.text.citations import citation, citations


def test_a_citation_names_what_is_known_on_one_safe_line():
    source = {"name": "a\x1b\nb.pdf", "section": ["Leave", "Sick days"], "page": 3}
    assert citation(source) == "a b.pdf, Leave > Sick days, page 3"
    unknown = {"name": None, "section": [], "page": None}
    assert citations([unknown, unknown | {"page": 2}, unknown | {"page": 2}]) == ["page 2"]
