//! The evidence of a live row, kept on disk because a live run cannot be played again.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::tap::{Tap, Tracer};
use crate::evidence::{Event, History};
use crate::ports::OrderId;
use crate::ports::db::StoredOrder;
use crate::result::{Row, stored};

/// One line of JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// Each order's number is given as its distance from the one before, which compresses well.
    Step(Event, Vec<i64>),
    Stored(StoredOrder),
}

type Writer = BufWriter<GzEncoder<NamedTempFile>>;

/// The writer, or the first error.
pub struct Journal(RefCell<io::Result<Writer>>);

impl Journal {
    pub fn new_in(folder: &Path) -> Self {
        let writer = |file| BufWriter::with_capacity(1 << 15, GzEncoder::new(file, Compression::fast()));
        Self(RefCell::new(stored::temporary_in(folder).map(writer)))
    }

    fn write(&self, entry: &Entry) {
        let mut state = self.0.borrow_mut();
        let Ok(writer) = &mut *state else { return };
        let written = serde_json::to_writer(&mut *writer, entry).map_err(io::Error::from);
        if let Err(error) = written.and_then(|()| writer.write_all(b"\n")) {
            *state = Err(error);
        }
    }

    /// Ends the file, and gives the row's witnesses their histories from it.
    pub fn finish(&self, row: &mut Row) -> Result<NamedTempFile> {
        let writer = self.0.replace(Err(io::Error::other("already finished")))?;
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        if !row.witnesses.is_empty() {
            let tracer = Tracer::of_witnesses(row);
            play(file.path(), &tracer)?;
            tracer.tell_witnesses(row);
        }
        Ok(file)
    }
}

impl Tap for Journal {
    fn step(&self, event: Event, orders: &[OrderId]) {
        let gaps =
            orders.iter().scan(0, |last, &id| Some(i64::from(id) - std::mem::replace(last, id.into())));
        self.write(&Entry::Step(event, gaps.collect()));
    }

    fn stored(&self, order: StoredOrder) {
        self.write(&Entry::Stored(order));
    }
}

fn play(path: &Path, tap: &dyn Tap) -> Result<()> {
    let text = BufReader::new(GzDecoder::new(File::open(path)?));
    for entry in serde_json::Deserializer::from_reader(text).into_iter() {
        match entry? {
            Entry::Stored(order) => tap.stored(order),
            Entry::Step(event, gaps) => {
                let orders = gaps.iter().scan(0, |id: &mut OrderId, &gap| {
                    *id = id.wrapping_add(gap as OrderId);
                    Some(*id)
                });
                tap.step(event, &orders.collect::<Vec<_>>());
            }
        }
    }
    Ok(())
}

pub fn read_journal(folder: &Path, row: &Row, order: OrderId) -> Result<Option<History>> {
    let number = row.journal.context("this folder has no journal of it; ask the folder of the run itself")?;
    let (path, tracer) = (folder.join(stored::journal_name(number)), Tracer::new(&row.settings, [order]));
    play(&path, &tracer).with_context(|| format!("cannot read the journal {}", path.display()))?;
    Ok(tracer.history(order))
}
