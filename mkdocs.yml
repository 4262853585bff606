# `make docs` copies the pages, with the files that they link to, into build/pages. They keep their
# places there, so that one link works both in the repository and on the site.
site_name: minwidth
docs_dir: build/pages
site_dir: build/site
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: results/

theme:
  name: material
  font: false # the theme's fonts come from the network
  features: [content.code.copy, navigation.sections, navigation.footer]
extra:
  polyfills: [docs/site/iframe-worker.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [suite]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            filters: ["!^_"]
            separate_signature: true
            merge_init_into_class: true
            docstring_section_style: list
            # A docstring may describe several arguments on one line. The tests check that it has all.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }

nav:
  - README.md
  - Start: [docs/tutorial.md, docs/plugins.md, docs/findings.md]
  - Build:
      - docs/running.md
      - docs/targets.md
      - docs/networks.md
      - docs/fitting.md
      - docs/baselines.md
      - docs/construction.md
      - docs/paper.md
      - docs/errors.md
      - docs/performance.md
  - Convert: [docs/converting.md]
  - Compare:
      - docs/score.md
      - docs/settings.md
      - docs/your-model.md
      - docs/study.md
      - docs/ladder.md
      - docs/cost.md
      - docs/publishing.md
  - Look up:
      - docs/glossary.md
      - docs/reference.md
      - docs/formats.md
      - docs/architecture.md
      - CHANGELOG.md
