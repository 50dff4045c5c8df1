//! A disk cache of what is expensive to compute and safe to lose: compiled kernels, and the results of tuning.
//!
//! An entry is named by a digest of its key, renamed into place whole, and ends with a digest of its
//! name and contents. So processes can share the directory, and any damage is only a miss.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::Host;

/// The directory's name holds the version of the entries' format.
const DIRECTORY: &str = "kernels-1";
/// Entries are spread over this many directories, so that keeping to the cap reads few of them.
const SHARDS: u8 = 64;
/// Past this size, the oldest entries go.
const CAP_BYTES: u64 = 1 << 30;
const DIGEST_BYTES: usize = 32;

/// The cache of a host. Without a directory, or with one that cannot be written, it keeps nothing.
#[derive(Debug, Clone)]
pub struct Cache(Option<PathBuf>);

fn digest(parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let with =
        |hash: Sha256, part: &&[u8]| hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), with).finalize().into()
}

impl Cache {
    /// Returns the cache in the host's directory.
    pub fn new(host: &Host) -> Self {
        Self(host.cache_dir.as_ref().map(|directory| directory.join(DIRECTORY)))
    }

    fn path(&self, name: [u8; DIGEST_BYTES]) -> Option<PathBuf> {
        let file = hex::encode(name);
        Some(self.0.as_ref()?.join(format!("{:02}", name[0] % SHARDS)).join(file))
    }

    /// Returns the contents for `key`, which must hold everything that the contents depend on.
    pub fn get(&self, key: &[&[u8]]) -> Option<Vec<u8>> {
        let name = digest(key);
        let mut contents = fs::read(self.path(name)?).ok()?;
        let checksum = contents.split_off(contents.len().checked_sub(DIGEST_BYTES)?);
        (checksum == digest(&[&name, &contents])).then_some(contents)
    }

    /// Stores `contents` under `key`, if possible.
    pub fn put(&self, key: &[&[u8]], contents: &[u8]) {
        let name = digest(key);
        let Some(path) = self.path(name) else { return };
        let write = |shard: &Path| {
            fs::create_dir_all(shard)?;
            Self::evict(shard, CAP_BYTES / u64::from(SHARDS), fs::Metadata::len)?;
            let mut file = tempfile::NamedTempFile::new_in(shard)?;
            file.write_all(contents)?;
            file.write_all(&digest(&[&name, contents]))?;
            io::Result::Ok(file.persist(&path).map(drop)?)
        };
        if let Err(error) = write(path.parent().expect("an entry is in a shard")) {
            tracing::debug!("{} cannot be cached: {error}", path.display());
        }
    }

    /// Removes the entries of a directory that were changed longest ago, until the `size`s of the rest are within `cap`.
    pub fn evict(directory: &Path, cap: u64, size: impl Fn(&fs::Metadata) -> u64) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, size(&metadata), metadata.is_dir(), entry.path()))
        };
        let mut entries: Vec<_> = directory.read_dir()?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total_size = 0;
        for (_, size, is_directory, path) in entries.into_iter().rev() {
            total_size += size;
            if total_size > cap {
                // Another process may have removed it first.
                let _ = if is_directory { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn damage_is_a_miss_and_keys_do_not_run_together() {
        let directory = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache(Some(directory.path().into())), [&b"ab"[..], b"c"]);
        cache.put(&key, b"binary");
        assert_eq!(cache.get(&key).unwrap(), b"binary");
        assert_eq!(cache.get(&[b"a", b"bc"]), None);
        let path = cache.path(digest(&key)).unwrap();
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get(&key), None);
            }
        }
        cache.put(&key, b"again");
        assert_eq!(cache.get(&key).unwrap(), b"again");
    }

    #[test]
    fn the_oldest_entries_go_first() {
        let shard = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 30), ("new", 10), ("middle", 20)] {
            let file = fs::File::create(shard.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        Cache::evict(shard.path(), 250, fs::Metadata::len).unwrap();
        assert_eq!(
            ["old", "middle", "new"].map(|name| shard.path().join(name).exists()),
            [false, true, true]
        );
    }
}
