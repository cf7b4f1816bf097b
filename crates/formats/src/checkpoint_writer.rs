//! Writing V2 checkpoints. Each file appears whole or not at all, and the index, which readers start from, comes last.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use buffa::Message;
use thalweg_tensor::{DType, Error, Result, Tensor, Text, bail, require};

use crate::access::Access;
use crate::checkpoint::{Checkpoint, Region, checksum_of_lengths, shard_path, with_suffix};
use crate::checkpoint_slices::key_of;
use crate::message;
use crate::proto::tensor_shape_proto::Dim;
use crate::proto::tensor_slice_proto::Extent;
use crate::proto::{BundleEntryProto, BundleHeaderProto, TensorShapeProto, TensorSliceProto, VersionDef};
use crate::table::{self, masked};

pub struct Saved<'a> {
    pub name: &'a [u8],
    pub tensor: &'a Tensor,
    /// For a part of a partitioned variable: the shape of the whole, and where in that the part lies.
    pub part_of: Option<(Vec<usize>, Region)>,
}

#[derive(Default)]
struct Index(BTreeMap<Vec<u8>, BundleEntryProto>);

/// Writes a checkpoint of one shard.
pub fn save(prefix: &Path, access: &Access, tensors: &[Saved<'_>]) -> Result<()> {
    let (mut index, mut contents, mut offset) = (Index::default(), Vec::new(), 0);
    for Saved { name, tensor, part_of } in tensors {
        let about = |error: Error| error.about(format_args!("saving \"{}\"", name.escape_ascii()));
        let (content, checksum) = stored(tensor).map_err(about)?;
        let (size, crc32c) = (content.len() as i64, masked(checksum));
        let entry = BundleEntryProto { offset, size, crc32c, ..entry_for(tensor.dtype(), tensor.shape()) };
        match part_of.as_ref().filter(|(shape, _)| shape != tensor.shape()) {
            Some((shape, region)) => index.insert_part(name, shape, region, entry),
            None => index.insert(name.to_vec(), entry),
        }
        .map_err(about)?;
        contents.push(content);
        offset += size;
    }
    access.write(&shard_path(prefix, 0, 1), |file| Ok(contents.iter().try_for_each(|part| file.write_all(part))?))?;
    index.write(prefix, access, 1)
}

/// Makes one checkpoint of several, by moving their shards. Their indexes are removed once it is complete.
pub fn merge(sources: &[&Path], prefix: &Path, access: &Access) -> Result<()> {
    let (mut index, mut shards) = (Index::default(), Vec::new());
    for &source in sources {
        let checkpoint = Checkpoint::open(source, access)?;
        for (key, entry) in &checkpoint.entries {
            let mut entry: BundleEntryProto = message::decode(entry.clone())?;
            if entry.slices.is_empty() {
                entry.shard_id = entry.shard_id.saturating_add(shards.len() as i32);
            }
            index
                .insert(key.clone(), entry)
                .map_err(|error| error.about(format_args!("\"{}\"", key.escape_ascii())))?;
        }
        for shard in 0..checkpoint.shards {
            let path = access.writable(&shard_path(source, shard, checkpoint.shards))?;
            require!(path.is_file(), NotFound, "the shard {} is missing", path.display());
            shards.push(path);
        }
    }
    let (count, own_index) = (shards.len() as i32, access.writable(&with_suffix(prefix, ".index"))?);
    own_index.parent().map_or(Ok(()), fs::create_dir_all)?;
    for (shard, path) in (0..).zip(&shards) {
        let moved = fs::rename(path, access.writable(&shard_path(prefix, shard, count))?);
        moved.map_err(|cause| Error::from(cause).about(path.display()))?;
    }
    index.write(prefix, access, count)?;
    for source in sources {
        let old_index = access.writable(&with_suffix(source, ".index"))?;
        if old_index != own_index {
            fs::remove_file(old_index)?;
        }
    }
    Ok(())
}

impl Index {
    /// The entries of a partitioned variable only list slices, and two of them add up.
    fn insert(&mut self, key: Vec<u8>, entry: BundleEntryProto) -> Result<()> {
        require!(!key.is_empty(), "a tensor needs a name");
        match self.0.get_mut(&key) {
            None => _ = self.0.insert(key, entry),
            Some(old) if old.slices.is_empty() || entry.slices.is_empty() => bail!("it is in the checkpoint twice"),
            Some(old) => {
                require!((old.dtype, &old.shape) == (entry.dtype, &entry.shape), "its parts differ in dtype or shape");
                old.slices.extend(entry.slices);
            }
        }
        Ok(())
    }

    fn insert_part(&mut self, name: &[u8], shape: &[usize], region: &Region, part: BundleEntryProto) -> Result<()> {
        let sizes: Vec<_> = region.iter().map(|range| range.len()).collect();
        require!(*part.shape == shape_proto(&sizes), "its slice has the shape {sizes:?}, and it does not");
        let extent = region.iter().map(|range| Extent {
            start: range.start as i64,
            length: Some(range.len() as i64),
            ..Extent::default()
        });
        let slice = TensorSliceProto { extent: extent.collect(), ..TensorSliceProto::default() };
        let (key, shape) = (key_of(name, &slice), shape_proto(shape).into());
        let whole = BundleEntryProto { dtype: part.dtype, shape, slices: vec![slice], ..BundleEntryProto::default() };
        self.insert(key, part)?;
        self.insert(name.to_vec(), whole)
    }

    fn write(self, prefix: &Path, access: &Access, num_shards: i32) -> Result<()> {
        let version = VersionDef { producer: 1, ..VersionDef::default() }.into();
        let header = BundleHeaderProto { num_shards, version, ..BundleHeaderProto::default() };
        let entries = self.0.into_iter().map(|(key, entry)| (key, entry.encode_to_bytes()));
        let table = table::write(&entries.chain([(Vec::new(), header.encode_to_bytes())]).collect());
        access.write(&with_suffix(prefix, ".index"), |file| Ok(file.write_all(&table)?))
    }
}

fn shape_proto(shape: &[usize]) -> TensorShapeProto {
    let dim = shape.iter().map(|&size| Dim { size: size as i64, ..Dim::default() }).collect();
    TensorShapeProto { dim, ..TensorShapeProto::default() }
}

fn entry_for(dtype: DType, shape: &[usize]) -> BundleEntryProto {
    BundleEntryProto { dtype: dtype.code().into(), shape: shape_proto(shape).into(), ..BundleEntryProto::default() }
}

/// A tensor's bytes in a shard, and their checksum. Strings are their lengths, a checksum of those, and their text.
fn stored(tensor: &Tensor) -> Result<(std::borrow::Cow<'_, [u8]>, u32)> {
    if tensor.dtype() != DType::String {
        require!(tensor.dtype().is_plain(), Unimplemented, "Thalweg cannot save a {}", tensor.dtype());
        return Ok((tensor.bytes().into(), crc32c::crc32c(tensor.bytes())));
    }
    let (strings, mut content) = (tensor.values::<Text>()?, Vec::new());
    let lengths = strings.iter().map(|string| string.len() as u64);
    lengths.clone().for_each(|length| buffa::encoding::encode_varint(length, &mut content));
    let (of_lengths, after_lengths) = (checksum_of_lengths(lengths), content.len());
    content.extend(masked(of_lengths).to_le_bytes());
    strings.iter().for_each(|string| content.extend_from_slice(string));
    let checksum = crc32c::crc32c_append(of_lengths, &content[after_lengths..]);
    Ok((content.into(), checksum))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole<'a>(name: &'a str, tensor: &'a Tensor) -> Saved<'a> {
        Saved { name: name.as_bytes(), tensor, part_of: None }
    }

    #[test]
    fn merged_shards_give_back_strings_slices_and_many_entries() {
        let (folder, access) = (tempfile::tempdir().unwrap(), Access::unconfined());
        let [first, second, merged] = ["temp/a", "temp/b", "model"].map(|name| folder.path().join(name));
        let words = Tensor::vector(vec![Text::from("ab"), Text::new(), Text::from(vec![7; 300])]);
        let [left, right] = [[1, 3], [2, 4]].map(|column| Tensor::new(&[2, 1], column.to_vec()).unwrap());
        let column = |tensor, at| Saved { part_of: Some((vec![2, 2], vec![0..2, at..at + 1])), ..whole("m", tensor) };
        let names: Vec<_> = (0..600).map(|number| format!("v{number}")).collect();
        let many = names.iter().map(|name| whole(name, &right)).chain([column(&right, 1)]);
        save(&first, &access, &[whole("words", &words), column(&left, 0)]).unwrap();
        save(&second, &access, &many.collect::<Vec<_>>()).unwrap();
        merge(&[&first, &second], &merged, &access).unwrap();

        let checkpoint = Checkpoint::open(&merged, &access).unwrap();
        assert_eq!(checkpoint.contents().unwrap().len(), 602);
        assert_eq!((checkpoint.read(b"words").unwrap(), checkpoint.read(b"v599").unwrap()), (words, right));
        assert_eq!(checkpoint.read(b"m").unwrap().ints().unwrap(), [1, 2, 3, 4]);
        assert_eq!(fs::read_dir(folder.path().join("temp")).unwrap().count(), 0);
    }

    #[test]
    fn a_refused_save_leaves_the_old_checkpoint() {
        let (folder, access) = (tempfile::tempdir().unwrap(), Access::unconfined());
        let (prefix, old, new) = (folder.path().join("model"), Tensor::scalar(1), Tensor::scalar(2));
        save(&prefix, &access, &[whole("v", &old)]).unwrap();
        let error = save(&prefix, &access, &[whole("v", &new), whole("v", &new)]).unwrap_err();
        assert_eq!(error.message(), r#"saving "v": it is in the checkpoint twice"#);
        assert_eq!(Checkpoint::open(&prefix, &access).unwrap().read(b"v").unwrap(), old);
    }
}
