name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends octave
      - run: bash .ci/run

  # Shared runners are too noisy to measure on, so this publishes the committed results.
  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # asv places results along the whole history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python run.py asv publish
      - uses: actions/upload-pages-artifact@v3
        with:
          path: html
      - id: deploy
        uses: actions/deploy-pages@v4
