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
  - Start: [index.md]
  - Label a pool: [campaigns.md, campaign-files.md, page.md]
  - Decide a batch: [decisions.md, tutorial.md, right-or-wrong.md, flagging.md, cascades.md, review.md]
  - Serve a rule: [rules.md, drift.md, saving.md]
  - Sets and intervals: [sets.md, intervals.md, groups.md, estimators.md]
  - Forecasts: [forecasts.md]
  - Reference: [files.md, api.md, migrating.md]
  - Methods and proofs: [guarantees.md, campaign-method.md, selection-method.md, conformal-method.md]
  - Measured: [labels.md, speed.md, reproductions.md]
  - Contributors: [architecture.md]
