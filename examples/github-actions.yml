# Copy to .github/workflows/. It needs `simulate` in the repository at tools/simulate (a submodule
# will do), a scenario, and a baseline made once with:
#   simulate --scenario shop.toml --out reports/baseline
name: Unpaid orders

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: cargo install --locked --path tools/simulate
      - name: Compare with the baseline
        run: simulate --scenario shop.toml --baseline reports/baseline --threshold 'latency_ms.p99 < 2m' --out run
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('run/summary.md') != '' }}
        run: cat run/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: run
