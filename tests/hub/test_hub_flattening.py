import pytest

import pgchat.flattening_pgchat
from pgchat.flattening_pgchat import flatten, write_sources

PACKAGE = {
    "top.py": "import os\nfrom .deep.one import (\n    a,\n)\n",
    "deep/one.py": "from ..base import b\n\ndef late():\n    from .er.two import c\n",
    "deep/er/two.py": "from ...top import a\nfrom ..one import late\n",
    "base.py": "b = 1\n",
    "unused.py": "",
}


def package(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return folder


def test_imports_are_followed_and_rewritten_and_a_flat_copy_flattens_to_itself(tmp_path):
    flat = flatten("top", package(tmp_path / "nested", PACKAGE))
    assert flat == {
        "top.py": "import os\nfrom .deep_one import (\n    a,\n)\n",
        "deep_one.py": "from .base import b\n\ndef late():\n    from .deep_er_two import c\n",
        "deep_er_two.py": "from .top import a\nfrom .deep_one import late\n",
        "base.py": "b = 1\n",
    }
    assert flatten("top", package(tmp_path / "flat", flat)) == flat


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("from . import base\n", "only modules"),
        ("from .deep import one\n", "'deep' is not one"),
        ("from .deep.one import a\nfrom .deep_one import a\n", "would both become deep_one.py"),
    ],
)
def test_imports_that_transformers_could_not_load_are_refused(tmp_path, source, message):
    with pytest.raises(ValueError, match=message):
        flatten("top", package(tmp_path, PACKAGE | {"top.py": source, "deep_one.py": ""}))


def test_the_package_s_own_folder_is_never_written_to(tmp_path, monkeypatch):
    monkeypatch.setattr(pgchat.flattening_pgchat, "_ROOT", tmp_path)
    with pytest.raises(ValueError, match="own code"):
        write_sources({"top.py": ""}, tmp_path)
