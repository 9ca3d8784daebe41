from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent
CODE = ("farreach", "envs", "actors", "replay", "learners", "analysis", "deploy")


def test_no_folder_has_more_than_sixteen_modules():
    modules = [path for name in CODE for path in (ROOT / name).rglob("*.py")]
    counts = Counter(path.parent for path in modules if path.name != "__init__.py")
    assert len(counts) > len(CODE)
    assert {folder: count for folder, count in counts.items() if count > 16} == {}
