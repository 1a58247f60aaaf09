site_name: dazoo
site_description: A zoo and benchmark of domain adaptation for images
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

hooks: [scripts/reference_pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/docstring_examples.py]
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]

nav:
  - First run: index.md
  - Installing: install.md
  - Your own data:
      - From two folders to an ONNX file: guide.md
      - Layouts: data.md
      - Images: images.md
      - Two folders in, a model out: adapt.md
      - Predicting and exporting: models.md
  - Benchmarking:
      - The methods: zoo.md
      - Running a study: studies.md
      - Named data sets: datasets.md
      - Backbones: backbones.md
      - Choosing without labels: selection.md
      - Reports: reports.md
      - Stored runs and your files: runs.md
      - Curves and loggers: loggers.md
      - Scaling out: scaling.md
  - Settings:
      - Open-set: open-set.md
      - Universal: universal.md
      - Semi-supervised: semi-supervised.md
      - Online: online.md
      - Multi-source: multi-source.md
      - Generalization: generalization.md
      - Clustering: clustering.md
  - Results:
      - Measured and published: results.md
      - Speed: performance.md
  - Extending:
      - Writing a plugin: plugins.md
      - Architecture: architecture.md
      - From TLlib, Dassl or DomainBed: migrating.md
  - Reference:
      - Methods: reference/methods.md
      - Options: reference/options.md
      - Commands: reference/commands.md
      - Python API: reference/api.md
      - Namespaces for plugins: reference/namespaces.md
