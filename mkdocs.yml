site_name: mkframe
theme: readthedocs
hooks: [docs/reference_hook.py]
exclude_docs: "*.py"
markdown_extensions: [tables, attr_list]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # it would import loops built for other processors
            docstring_style: null
            filters: ["!^_"]
            members_order: source
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Guides:
      - data.md
      - labelling.md
      - own-images.md
      - report.md
      - large-images.md
      - video.md
      - serving.md
      - dinov2.md
      - cluster.md
  - The papers:
      - paper.md
      - joint.md
      - beyond.md
  - Extending:
      - tutorial.md
      - plugins.md
      - heads.md
      - internals.md
  - Measurements:
      - results.md
      - speed.md
  - Reference:
      - commands.md
      - recipes.md
      - reference.md
      - python.md
