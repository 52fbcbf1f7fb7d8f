site_name: fastfeat
site_description: Kaldi's speech front end as a Python wheel
strict: true
exclude_docs: "*.py"

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - Quick start: index.md
  - Features:
      - api.md
      - postprocessing.md
      - audio.md
      - tables.md
  - Corpora:
      - corpora.md
      - inputs.md
      - info.md
      - data-directories.md
      - recipes.md
  - Alignment:
      - alignment.md
      - subtitles.md
      - tts-corpus.md
      - pronunciations.md
      - training.md
      - kaldi-alignment.md
      - accuracy.md
  - Existing programs:
      - drop-ins.md
      - commands.md
      - differences.md
  - Reference:
      - reference.md
      - options.md
      - limits.md
      - numerics.md
      - benchmarks.md
      - changelog.md
      - contributing.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - md_in_html
  - tables
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/live_docstrings.py]
            merge_init_into_class: true
            inherited_members: true
            show_bases: false
            show_if_no_docstring: true
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            separate_signature: true
            show_source: false
