import pytest

from pgchat.data_scripts.dstc7.files import CONVOS_COLUMNS, find_files, read_rows


def pair(folder, stem, ending=""):
    files = folder / f"{stem}.convos.txt{ending}", folder / f"{stem}.facts.txt{ending}"
    for file in files:
        file.touch()
    return files


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("train", "train"),
        ("dev", "dev"),
        ("valid", "validation"),
        ("test", "test"),
        ("2011-01", "train"),
        ("2016-12", "train"),
        ("2017-01", "dev"),
        ("2017-03", "dev"),
        ("2017-04", "validation"),
        ("test-2017-04", "test"),
    ],
)
def test_names_give_the_official_sets(tmp_path, stem, expected):
    files = pair(tmp_path, stem, ".gz")
    (tmp_path / "test.refs").touch()
    assert find_files([tmp_path], {}) == {expected: [files]}


@pytest.mark.parametrize("stem", ["latest", "2010-12", "2011-13", "train+dev", "2016-12_2017-01"])
def test_an_unsettled_name_must_be_stated(tmp_path, stem):
    files = pair(tmp_path, stem)
    with pytest.raises(ValueError, match="give it with --train"):
        find_files([tmp_path], {})
    assert find_files([tmp_path], {"test": [files[0]]}) == {"test": [files]}


def test_a_file_counts_once(tmp_path):
    files = pair(tmp_path, "train")
    pair(tmp_path, "train", ".gz")
    assert find_files([tmp_path, *files], {}) == {"train": [files]}
    with pytest.raises(ValueError, match="both train and test"):
        find_files([], {"train": files, "test": files})


def test_facts_may_lie_elsewhere_but_not_be_missing(tmp_path):
    convos, facts = pair(tmp_path, "train")
    (tmp_path / "pages").mkdir()
    facts = facts.rename(tmp_path / "pages" / facts.name)
    assert find_files([convos, facts.parent], {}) == {"train": [(convos, facts)]}
    with pytest.raises(ValueError, match=r"needs one train\.facts\.txt"):
        find_files([convos], {})


def test_sources_with_nothing_to_read_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        find_files([tmp_path / "absent"], {})
    with pytest.raises(ValueError, match="expected files named"):
        find_files([tmp_path], {})


def test_a_short_row_is_located(tmp_path):
    (tmp_path / "a").write_text("h\ts\tc\t1\t1\tSTART\thi\nh\ts\tc\n")
    with pytest.raises(ValueError, match=r"a, line 2: expected 7 .* found 3"):
        list(read_rows(tmp_path / "a", CONVOS_COLUMNS))
