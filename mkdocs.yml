site_name: demur
theme: readthedocs
exclude_docs: /tools/
hooks: [docs/tools/reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/tools/reference.py]
            # These properties are for demur's other layers.
            filters: ["!^_", "!^(counts|fingerprint|format|noun|promise|queue)$"]
            inherited_members: true
            members_order: source
            group_by_category: false
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_labels: false
            show_bases: false
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            show_attribute_values: false
            line_length: 88
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              # An entry may describe several arguments. The tests check that none is missing.
              warn_unknown_params: false
              warn_missing_types: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {use_pygments: false} # the theme colours code itself
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Starting: [index.md, tutorial.md, guarantees.md, drift.md, migrating.md]
  - Labelling a pool: [campaigns.md, campaign-method.md, campaign-files.md, campaign-values.md, page.md]
  - Accepting or abstaining: [decisions.md, right-or-wrong.md, refinement.md, rules.md, cascades.md, flagging.md]
  - Sets and intervals:
      - sets.md
      - structured-labels.md
      - multi-label.md
      - intervals.md
      - conditions.md
      - several-targets.md
      - distributions.md
      - weights.md
      - streams.md
      - forecasts.md
      - coverage-metrics.md
  - Probabilities: [probabilities.md]
  - Interfaces: [files.md, columns.md, language-models.md, scale.md, estimators.md, results.md, saving.md, mlflow.md, api.md]
  - People: [planning.md, reports.md, review.md]
  - Evidence: [reproductions.md, speed.md, data.md]
  - Contributors: [architecture.md]
