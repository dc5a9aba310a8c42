from mkframe.recipe.files import installed_recipes
from mkframe.recipe.schema import load_recipe


def test_a_package_brings_recipes_without_being_imported(registry, tmp_path, monkeypatch):
    files = {
        "broken-1.dist-info/METADATA": "Name: broken\nVersion: 1\n",
        "broken-1.dist-info/entry_points.txt": "[mkframe.recipes]\nbroken = broken\ngone = gone\n",
        "broken/__init__.py": "raise ImportError",
        "broken/mine.yaml": "extends: voc2008\nseed: 7\n",
        "broken/demo.yaml": "seed: 8\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    own = installed_recipes()["demo"]
    monkeypatch.syspath_prepend(tmp_path)
    assert load_recipe("mine", (), registry).seed == 7
    assert installed_recipes()["demo"] == own
