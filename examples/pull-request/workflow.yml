# A pull-request check. Copy this file to .github/workflows/rowproof.yml, and rowproof.toml to the repository's root.
# It needs the secrets SOURCE_URL and TARGET_URL, and the variable ROWPROOF_GIT: the URL of rowproof's repository.
name: rowproof
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install rowproof
        env:
          ROWPROOF_GIT: ${{ vars.ROWPROOF_GIT }}
        run: cargo install --locked --git "$ROWPROOF_GIT" rowproof
      # Apply the pull request's migration or pipeline to the target here.
      - name: Compare
        env:
          SOURCE_URL: ${{ secrets.SOURCE_URL }}
          TARGET_URL: ${{ secrets.TARGET_URL }}
          ROWPROOF_HOME: ${{ runner.temp }}/rowproof
        run: |
          status=0
          rowproof run rowproof.toml --output rowproof.xml || status=$?
          # `show` reports the same run again, without reading the databases. It exits as the run did.
          summary=$(rowproof show --format markdown) || true
          echo "${summary:-rowproof could not start. The log says why.}" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - name: Keep the JUnit report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rowproof-junit
          path: rowproof.xml
