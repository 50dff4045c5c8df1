//! Fetches pinned wheels through pip, so that the user's index, proxy and certificates hold.

use std::io;
use std::path::{Path, PathBuf};

use super::catalogue::Pin;
use crate::{Error, Result, disk, python};

/// The Python whose wheels are pinned. The one that runs pip may be any.
const PYTHON_VERSION: &str = "3.12";

/// Downloads `pins` into `directory`, and returns their paths in order. Pip reports on stderr.
pub fn download(pins: &[Pin], directory: &Path) -> Result<Vec<PathBuf>> {
    let requirement =
        |pin: &Pin| format!("{}=={} --hash=sha256:{}\n", pin.wheel.package, pin.wheel.version, pin.sha256);
    let requirements = directory.join("requirements.txt");
    disk::write(&requirements, &String::from_iter(pins.iter().map(requirement)))?;

    let mut pip = python::command();
    pip.args(["-m", "pip", "download", "--disable-pip-version-check", "--no-deps", "--require-hashes"]);
    pip.args(["--only-binary", ":all:", "--implementation", "cp", "--python-version", PYTHON_VERSION]);
    for platform in pins.iter().flat_map(|pin| pin.wheel.platforms.split('.')) {
        pip.args(["--platform", platform]);
    }
    pip.arg("--requirement").arg(requirements).arg("--dest").arg(directory).stdout(io::stderr());
    let problem = match pip.status() {
        Ok(status) if status.success() => {
            return Ok(pins.iter().map(|pin| directory.join(pin.wheel.file)).collect());
        }
        Ok(_) => "pip failed, as it says above".into(),
        Err(cause) => format!("cannot run {}: {cause}; {}", pip.get_program().display(), python::REMEDY),
    };
    let files = String::from_iter(pins.iter().map(|pin| format!("\n  {}", pin.wheel.file)));
    Err(Error::Tool(format!("{problem}. To do without pip, bring these and give each with --from:{files}")))
}
