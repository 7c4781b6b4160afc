# Copy to .github/workflows/. It needs `simulate` in the repository at tools/simulate (a submodule
# will do). Change the step that starts the shop, and the scenario, to your own service's.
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
      - name: Start the shop
        working-directory: tools/simulate
        run: |
          docker compose up --wait postgres rabbitmq
          cargo build --release --locked --example shop
          target/release/examples/shop &
          curl --silent --fail --retry 30 --retry-delay 1 --retry-connrefused http://127.0.0.1:8080/stock
      # Add --baseline FOLDER to fail on a change for the worse too.
      - name: Race its closer
        run: simulate --scenario tools/simulate/examples/shop/scenario.toml --out run
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('run/summary.md') != '' }}
        run: cat run/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: run
