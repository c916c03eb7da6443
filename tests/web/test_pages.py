from pathlib import Path

import fairdraw.web


def test_static_files_have_unique_names_since_they_share_one_url_folder():
    names = [path.name for path in Path(fairdraw.web.__file__).parent.glob("**/static/*")]

    assert "till.js" in names and len(names) == len(set(names))
