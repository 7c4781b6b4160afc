//! The folder that a run's files go in.

use std::fs;
use std::io::{ErrorKind, Write};

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::result::stored::{self, RESULT};

pub struct Folder {
    path: PathBuf,
    /// We made it, so it goes again if the run writes nothing.
    made: bool,
}

impl Folder {
    /// Makes sure before a run that its result can be saved, and will replace no other unasked.
    pub fn claim(path: Option<&Path>, force: bool) -> Result<Self> {
        let folder = match path {
            Some(path) => {
                ensure!(
                    force || !path.join(RESULT).exists(),
                    "{} holds an earlier run; pass --force to replace it",
                    path.display()
                );
                let made = !path.exists();
                fs::create_dir_all(path)
                    .with_context(|| format!("cannot make the folder {}", path.display()))?;
                Self { path: path.into(), made }
            }
            None => Self::new_under(Path::new("reports"))
                .context("cannot make a folder under reports/; choose one with --out")?,
        };
        tempfile::tempfile_in(&folder.path)
            .with_context(|| format!("cannot write in {}", folder.path.display()))?;
        Ok(folder)
    }

    fn new_under(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent)?;
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "");
        let mut name = format!("run-{time}");
        for nth in 2.. {
            match fs::create_dir(parent.join(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => name = format!("run-{time}-{nth}"),
                made => {
                    made?;
                    break;
                }
            }
        }
        Ok(Self { path: parent.join(name), made: true })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file is there whole or not at all, and an earlier one survives a full disk.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.keep(vec![self.stage(name, contents)?])
    }

    /// Writes a temporary file, which `keep` will give this name.
    pub fn stage(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(String, NamedTempFile)> {
        let filled = stored::temporary_in(&self.path)
            .and_then(|mut file| file.as_file_mut().write_all(contents.as_ref()).map(|()| file));
        Ok((name.into(), filled.with_context(|| self.cannot_write(name))?))
    }

    /// Gives finished temporary files of this folder their names, once all are on the disk.
    pub fn keep(&self, files: Vec<(String, NamedTempFile)>) -> Result<()> {
        files.iter().try_for_each(|(name, file)| {
            file.as_file().sync_all().with_context(|| self.cannot_write(name))
        })?;
        files.into_iter().try_for_each(|(name, file)| {
            file.persist(self.path.join(&name)).map(drop).with_context(|| self.cannot_write(&name))
        })
    }

    fn cannot_write(&self, name: &str) -> String {
        format!("cannot write {}", self.path.join(name).display())
    }

    /// Removes the files of an earlier run that would pass for this one's.
    pub fn remove(&self, is_stale: impl Fn(&str) -> bool) -> Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(&is_stale) {
                fs::remove_file(entry.path())
                    .with_context(|| format!("cannot remove {}", entry.path().display()))?;
            }
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.made {
            // This fails, as it should, once anything has been written.
            fs::remove_dir(&self.path).ok();
        }
    }
}
