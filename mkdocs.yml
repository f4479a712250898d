site_name: Hardwire
site_description: Compile automata to neural networks, and prove how far the weights are right
site_dir: build/site
use_directory_urls: false # so that the built pages can be read from disk
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
hooks:
  - docs/hooks.py
exclude_docs: |
  *.py
  *.sh
  __pycache__/

nav:
  - index.md
  - Tutorial: tutorial.md
  - How to:
      - Check a trained network: trained.md
      - Sample, train and extract: training.md
      - Track a group's state: state-tracking.md
      - Mark JFLAP homework: homework.md
      - Make ground truth: interpretability.md
      - Draw, trace and report: drawing.md
  - Machines:
      - The spec language: machines.md
      - formats.md
  - Compiling:
      - constructions.md
      - cnn.md
      - transformers.md
      - state-spaces.md
      - language-models.md
  - Networks:
      - files.md
      - checkpoints.md
      - models.md
      - onnx.md
  - Verdicts:
      - verifying.md
      - enumeration.md
      - Soundness: soundness.md
      - proved-lengths.md
  - Expressivity:
      - classify.md
      - claims.md
  - Reference:
      - commands.md
      - api.md
      - limits.md
      - benchmarks.md
      - architecture.md
