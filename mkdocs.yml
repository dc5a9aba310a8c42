site_name: mkframe
theme: readthedocs
hooks: [docs/reference_hook.py]
exclude_docs: "*.py"
markdown_extensions: [tables, attr_list]
nav:
  - index.md
  - own-images.md
  - data.md
  - commands.md
  - recipes.md
  - reference.md
  - tutorial.md
  - plugins.md
  - paper.md
  - joint.md
  - beyond.md
  - dinov2.md
  - results.md
  - speed.md
  - cluster.md
  - internals.md
