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
  - tutorial.md
  - glossary.md
  - Guides:
      - trained.md
      - training.md
      - state-tracking.md
      - drawing.md
      - interpretability.md
      - homework.md
      - classify.md
      - claims.md
  - Reference:
      - machines.md
      - formats.md
      - constructions.md
      - cnn.md
      - transformers.md
      - state-spaces.md
      - language-models.md
      - proved-lengths.md
      - files.md
      - checkpoints.md
      - models.md
      - onnx.md
      - verifying.md
      - enumeration.md
      - commands.md
      - api.md
      - json.md
      - limits.md
  - Soundness:
      - parity-proof.md
      - soundness.md
      - proof-rules.md
  - The project:
      - benchmarks.md
      - architecture.md
