//! Reads and writes the archive and its entries.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::{Role, Size, ir};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::program_text::find_differing_line;
use crate::record::Record;
use crate::staged::Staged;

/// Format 2 added the record's metadata and the nodata mask.
const VERSION: u64 = 2;
const RECORD: &str = "checkpoint.json";
const PROGRAM: &str = "program.halo";
const NODATA_MASK: &str = "nodata.mask";
/// More than the record or the program can take.
const MAX_TEXT_BYTES: u64 = 64 << 20;

#[derive(Serialize)]
struct Versioned<'a, M> {
    version: u64,
    #[serde(flatten)]
    record: &'a Record<M>,
}

/// An open checkpoint, whose record has metadata of type `M`.
pub struct Checkpoint<M> {
    /// The path that it was opened by.
    pub path: PathBuf,
    /// The progress and the settings of its run.
    pub record: Record<M>,
    /// The program's text.
    pub program: String,
    archive: ZipArchive<BufReader<File>>,
}

fn read_text(archive: &mut ZipArchive<BufReader<File>>, name: &str) -> Result<String> {
    Ok(io::read_to_string(archive.by_name(name)?.take(MAX_TEXT_BYTES))?)
}

fn get_entry_name(grid_name: &str) -> String {
    format!("{grid_name}.npy")
}

/// Returns the start of the message for a failure to `verb` the checkpoint at `path`.
pub fn describe_failure(verb: &str, path: &Path) -> String {
    format!("cannot {verb} the checkpoint {}", path.display())
}

/// Writes a checkpoint of the text `program` to `path`. It is on the disk before it replaces an earlier file.
///
/// `write_grid` writes each of the named `grids` as a .npy file. `nodata_mask` is empty, or has a bit for each cell.
pub fn write_checkpoint<'a, G>(
    path: &Path,
    program: &str,
    record: &Record<impl Serialize>,
    grids: impl IntoIterator<Item = (&'a str, G)>,
    write_grid: impl Fn(G, &mut dyn Write) -> Result<()>,
    nodata_mask: &[u8],
) -> Result<()> {
    let write_archive = |file: &mut File| {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut archive = ZipWriter::new_stream(BufWriter::new(file));
        archive.start_file(RECORD, options)?;
        serde_json::to_writer_pretty(&mut archive, &Versioned { version: VERSION, record })?;
        archive.start_file(PROGRAM, options)?;
        archive.write_all(program.as_bytes())?;
        for (name, grid) in grids {
            archive.start_file(get_entry_name(name), options.large_file(true))?;
            write_grid(grid, &mut archive)?;
        }
        if !nodata_mask.is_empty() {
            archive.start_file(NODATA_MASK, options.large_file(true))?;
            archive.write_all(nodata_mask)?;
        }
        Ok(archive.finish()?.flush()?)
    };
    Staged::write(path, write_archive)
        .and_then(Staged::commit_durably)
        .with_context(|| describe_failure("write", path))
}

impl<M: DeserializeOwned> Checkpoint<M> {
    /// Opens the checkpoint at `path`, and reads its record and its program.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let damaged = "it is damaged, or was not written by --checkpoint";
            let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).context(damaged)?;
            let record = read_text(&mut archive, RECORD).context(damaged)?;
            let mut record: serde_json::Map<_, _> = serde_json::from_str(&record).context(damaged)?;
            let version = record.shift_remove("version").unwrap_or_default();
            ensure!(
                (1..=VERSION).any(|known| version == known),
                "it is in format {version}, and this halogrid reads formats up to {VERSION}; update halogrid"
            );
            let record = serde_json::from_value(record.into()).context(damaged)?;
            let program = read_text(&mut archive, PROGRAM).context(damaged)?;
            Ok(Self { path: path.into(), record, program, archive })
        };
        open().with_context(|| describe_failure("read", path))
    }

    /// Returns the size of the domain.
    pub fn size(&self) -> Size {
        Size::new(self.record.size[0], self.record.size[1])
    }

    /// Succeeds if `text`, which the error calls `label`, is the saved program. Comments and spacing may differ.
    pub fn check_same_program(&self, text: &str, label: impl Display) -> Result<()> {
        if let Some(line) = find_differing_line(text, &self.program) {
            bail!(
                "it was made by another program: {label} differs from line {line}; \
                 the checkpoint is a ZIP archive, and has its own as {PROGRAM}"
            );
        }
        Ok(())
    }

    /// Returns whether it has the cells of the grid `declared`. An output has none before the first step.
    pub fn has(&self, declared: &ir::Grid) -> bool {
        declared.role != Role::Output || self.record.steps_done > 0
    }

    /// Returns the checksum of the .npy file of each of the grids `declared` that it has, by name.
    pub fn read_checksums(&mut self, declared: &[ir::Grid]) -> BTreeMap<String, u32> {
        let read_checksum = |grid: &ir::Grid| {
            Some((grid.name.clone(), self.archive.by_name(&get_entry_name(&grid.name)).ok()?.crc32()))
        };
        declared.iter().filter_map(read_checksum).collect()
    }

    /// Returns the nodata mask, which is empty if the run had none.
    pub fn read_nodata_mask(&mut self) -> Result<Vec<u8>> {
        let (mut mask, max_bytes) = (Vec::new(), self.size().cells().div_ceil(8) as u64);
        if let Ok(entry) = self.archive.by_name(NODATA_MASK) {
            // The checksum is compared at the end of the entry.
            let read = entry.take(max_bytes + 1).read_to_end(&mut mask);
            read.context("it is damaged").with_context(|| describe_failure("read", &self.path))?;
        }
        Ok(mask)
    }

    /// Calls `read` with the .npy file of the grid `name`. Reading it to its end compares its checksum.
    pub fn read_grid<T>(&mut self, name: &str, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let entry = self.archive.by_name(&get_entry_name(name)).map_err(Into::into);
        entry
            .and_then(|mut entry| read(&mut entry))
            .with_context(|| format!("cannot read `{name}` from the checkpoint {}", self.path.display()))
    }
}
