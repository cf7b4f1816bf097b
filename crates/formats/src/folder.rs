//! Replacing a folder in one step, so that whatever happens, either the old or the new one is there.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path};

use thalweg_tensor::{Error, Result, error, require};

/// Has `fill` make the new contents in a draft beside the folder, writes those to the disk, and swaps the two.
pub fn replace(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = if folder.exists() { folder.canonicalize()? } else { path::absolute(folder)? };
    require!(folder.is_dir() || !folder.exists(), FailedPrecondition, "it is a file, not a folder");
    let (parent, name) = folder.parent().zip(folder.file_name()).ok_or_else(|| error!("it cannot be replaced"))?;
    fs::create_dir_all(parent)?;
    let prefix = format!(".{}.thalweg-draft-", name.display());
    remove_abandoned_drafts(parent, &prefix);

    let workplace = tempfile::Builder::new().prefix(&prefix).tempdir_in(parent)?;
    let _claim = File::open(workplace.path()).inspect(|claim| _ = claim.lock());
    let draft = workplace.path().join("folder");
    fs::create_dir(&draft)?;
    fill(&draft)?;
    sync_tree(&draft)?;
    match fs::metadata(&folder) {
        Ok(old) => {
            fs::set_permissions(&draft, old.permissions())?;
            // An empty folder can be renamed over, on any file system.
            fs::rename(&draft, &folder).or_else(|_| exchange(&draft, &folder))?;
        }
        Err(_) => fs::rename(&draft, &folder)?,
    }
    Ok(sync(parent)?)
}

/// A process that is killed leaves its draft, and lets go of its lock on it.
fn remove_abandoned_drafts(parent: &Path, prefix: &str) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)) {
        if let Ok(claim) = File::open(entry.path())
            && claim.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn sync_tree(path: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(path)?.file_type();
    if kind.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    if kind.is_dir() || kind.is_file() { sync(path) } else { Ok(()) }
}

fn sync(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

fn exchange(draft: &Path, folder: &Path) -> Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    let outcome = {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        renameat_with(CWD, draft, CWD, folder, RenameFlags::EXCHANGE).map_err(io::Error::from)
    };
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let outcome = Err(io::Error::from(io::ErrorKind::Unsupported));
    outcome.map_err(|cause| Error::from(cause).about("it cannot be replaced in one step").note("try", "a new folder"))
}
