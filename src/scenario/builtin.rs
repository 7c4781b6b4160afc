//! The scenarios built into the binary, named by their path in `scenarios/`.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};

static SCENARIOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// Each scenario's text by name.
pub fn all() -> BTreeMap<&'static str, &'static str> {
    let files = SCENARIOS.files().chain(SCENARIOS.dirs().flat_map(Dir::files));
    files
        .filter_map(|file| {
            let name = file.path().to_str()?.strip_suffix(".toml")?;
            Some((name, file.contents_utf8()?))
        })
        .collect()
}
