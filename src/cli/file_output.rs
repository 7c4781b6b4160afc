//! A command's one file, or standard output.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{note, print};
use crate::report::Folder;
use crate::result::stored;

pub struct FileOutput(Option<(Folder, String)>);

impl FileOutput {
    /// Makes sure before the work that the file can be written, and will replace no other unasked.
    pub fn claim(path: Option<&Path>, force: bool) -> Result<Self> {
        let Some(path) = path else { return Ok(Self(None)) };
        ensure!(!path.is_dir(), "--out {} is a folder; name a file", path.display());
        ensure!(force || !path.exists(), "{} is already there; pass --force to replace it", path.display());
        let name = path.file_name().and_then(|name| name.to_str()).context("--out needs a file name")?;
        Ok(Self(Some((Folder::claim(Some(&stored::folder_of(path)), true)?, name.into()))))
    }

    pub fn is_file(&self) -> bool {
        self.0.is_some()
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let Some((folder, name)) = &self.0 else { return print(text) };
        folder.write(name, text).map(|()| note(&format!("saved {}", folder.path().join(name).display())))
    }
}
