//! V2 checkpoints: `PREFIX.index` says where in `PREFIX.data-*` each tensor lies, and what its checksum is.
//! Where there is no index, the prefix names a V1 checkpoint.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use thalweg_tensor::{DType, Error, Result, Shape, Tensor, Text, element_count, error, require};

use crate::access::Access;
pub use crate::checkpoint_slices::Region;
use crate::checkpoint_slices::{key_of, region_of, shared_runs};
use crate::proto::{BundleEntryProto, BundleHeaderProto};
use crate::table::{self, masked};
use crate::tensor_proto::{read_lengths, take_strings};
use crate::{PartialShape, checkpoint_v1, dtype_of, message};

pub struct Checkpoint<'a> {
    access: &'a Access,
    prefix: PathBuf,
    pub(crate) shards: i32,
    pub(crate) entries: BTreeMap<Vec<u8>, Bytes>,
    /// A V1 checkpoint keeps its values beside its entries.
    v1_slices: Option<checkpoint_v1::Slices>,
}

impl<'a> Checkpoint<'a> {
    pub fn open(prefix: &Path, access: &'a Access) -> Result<Checkpoint<'a>> {
        let path = with_suffix(prefix, ".index");
        if !access.readable(&path).map_err(|error| error.about(path.display()))?.exists()
            && let files @ [_, ..] = &checkpoint_v1::files(prefix, access)[..]
        {
            let (entries, slices) = checkpoint_v1::read(files, access)?;
            return Ok(Checkpoint { access, prefix: prefix.into(), shards: 0, entries, v1_slices: Some(slices) });
        }
        let open = || {
            let mut entries = table::read(&access.read(&path)?)?;
            let header = entries.remove(&b""[..]).ok_or_else(|| error!(DataLoss, "the header is missing"))?;
            let header: BundleHeaderProto = message::decode(header)?;
            require!(header.endianness == 0, Unimplemented, "Thalweg cannot read big-endian checkpoints");
            Ok(Checkpoint { access, prefix: prefix.into(), shards: header.num_shards, entries, v1_slices: None })
        };
        open().map_err(|error: Error| access.explain(&path, error).about(path.display()))
    }

    pub(crate) fn exists(prefix: &Path, access: &Access) -> bool {
        with_suffix(prefix, ".index").exists() || !checkpoint_v1::files(prefix, access).is_empty()
    }

    /// The name, dtype and shape of each tensor, in the order of the names.
    pub fn contents(&self) -> Result<Vec<(&[u8], DType, Shape)>> {
        // The key of a slice starts with a zero.
        let names = self.entries.keys().filter(|key| !key.starts_with(&[0]));
        let describe = |entry: BundleEntryProto| Ok::<_, Error>((dtype_of(entry.dtype)?, shape_of(&entry)?));
        names.map(|name| describe(self.entry(name, name)?).map(|(dtype, shape)| (&name[..], dtype, shape))).collect()
    }

    pub fn read(&self, key: &[u8]) -> Result<Tensor> {
        let entry = self.entry(key, key)?;
        if entry.slices.is_empty() {
            return self.load(key, &entry);
        }
        let shape = shape_of(&entry)?;
        self.read_region(key, &shape, &whole(&shape))
    }

    /// A part of a tensor of this shape, however it was partitioned when it was saved.
    pub fn read_region(&self, key: &[u8], shape: &[usize], region: &Region) -> Result<Tensor> {
        let (entry, name) = (self.entry(key, key)?, String::from_utf8_lossy(key));
        let stored = shape_of(&entry)?;
        require!(stored[..] == *shape, "{name:?} is stored with the shape {stored:?}, not {shape:?}");
        let (mut pieces, mut unread) = (Vec::new(), element_count(shape)?);
        if entry.slices.is_empty() {
            pieces.push((whole(shape), self.load(key, &entry)?));
        }
        for slice in &entry.slices {
            let own = region_of(slice, shape).ok_or_else(|| error!(DataLoss, "a slice lies outside {name:?}"))?;
            if shared_runs([&own, region]).next().is_some() {
                let rest = unread.checked_sub(element_count(&sizes(&own))?);
                unread = rest.ok_or_else(|| error!(DataLoss, "the slices of {name:?} overlap"))?;
                let piece = match &self.v1_slices {
                    Some(slices) => slices.piece(self.access, &key_of(key, slice), entry.dtype, &sizes(&own)),
                    None => self.load(key, &self.entry(key, &key_of(key, slice))?),
                }?;
                let fits = piece.shape() == sizes(&own) && piece.dtype() == dtype_of(entry.dtype)?;
                require!(fits, DataLoss, "a slice of {name:?} has the wrong shape or dtype");
                pieces.push((own, piece));
            }
        }
        assemble(dtype_of(entry.dtype)?, region, &pieces).map_err(|error| error.about(format_args!("{name:?}")))
    }

    fn entry(&self, name: &[u8], key: &[u8]) -> Result<BundleEntryProto> {
        let (name, prefix) = (String::from_utf8_lossy(name), self.prefix.display());
        let entry = self.entries.get(key).ok_or_else(|| error!(NotFound, "the checkpoint {prefix} lacks {name:?}"))?;
        message::decode(entry.clone())
    }

    fn load(&self, name: &[u8], entry: &BundleEntryProto) -> Result<Tensor> {
        let name = String::from_utf8_lossy(name);
        let path = shard_path(&self.prefix, entry.shard_id, self.shards);
        self.access.open(&path).and_then(|file| read_entry(file, entry)).map_err(|error| {
            self.access.explain(&path, error).about(format_args!("{}, reading {name:?}", path.display()))
        })
    }
}

fn shape_of(entry: &BundleEntryProto) -> Result<Shape> {
    let shape = PartialShape::from(&*entry.shape).complete().ok_or_else(|| error!(DataLoss, "its shape is open"))?;
    element_count(&shape).map(|_| shape)
}

fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&size| 0..size).collect()
}

fn sizes(region: &Region) -> Vec<usize> {
    region.iter().map(|range| range.len()).collect()
}

fn assemble(dtype: DType, region: &Region, pieces: &[(Region, Tensor)]) -> Result<Tensor> {
    let runs = pieces.iter().flat_map(|(own, piece)| shared_runs([own, region]).map(move |run| (piece, run)));
    let (runs, shape): (Vec<_>, _) = (runs.collect(), sizes(region));
    let covered: usize = runs.iter().map(|(_, [from, _])| from.len()).sum();
    require!(covered == element_count(&shape)?, "the stored slices do not cover {region:?}");
    if dtype == DType::String {
        let mut strings = vec![Text::new(); covered];
        for (piece, [from, to]) in runs {
            strings[to].clone_from_slice(&piece.values()?[from]);
        }
        return Tensor::new(&shape, strings);
    }
    let (mut tensor, width) = (Tensor::zeros(dtype, &shape)?, dtype.width());
    let bytes = tensor.bytes_mut();
    for (piece, [from, to]) in runs {
        bytes[to.start * width..to.end * width].copy_from_slice(&piece.bytes()[from.start * width..from.end * width]);
    }
    Ok(tensor)
}

pub(crate) fn shard_path(prefix: &Path, shard: i32, shards: i32) -> PathBuf {
    with_suffix(prefix, &format!(".data-{shard:05}-of-{shards:05}"))
}

pub(crate) fn with_suffix(prefix: &Path, suffix: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn read_entry(mut file: File, entry: &BundleEntryProto) -> Result<Tensor> {
    let dtype = dtype_of(entry.dtype)?;
    let shape = shape_of(entry)?;
    let (count, offset, size) = (element_count(&shape)?, entry.offset as u64, entry.size as u64);
    let (end, length) = (offset.saturating_add(size), file.metadata()?.len());
    require!(end <= length, DataLoss, "the file is cut short: it has {length} bytes of at least {end}");
    file.seek(SeekFrom::Start(offset))?;
    let (tensor, checksum) = if dtype == DType::String {
        let mut content = vec![0; size as usize];
        file.read_exact(&mut content)?;
        let (strings, checksum) = strings_with_checksum(content.into(), count)?;
        (Tensor::new(&shape, strings)?, checksum)
    } else {
        require!(dtype.is_plain(), Unimplemented, "Thalweg cannot restore a {dtype}");
        let fits = count.saturating_mul(dtype.width()) as u64 == size;
        require!(fits, DataLoss, "{size} bytes cannot hold {dtype}{shape:?}");
        let tensor = match Tensor::mapped(dtype, &shape, &file, offset) {
            Some(tensor) => tensor,
            None => {
                let mut tensor = Tensor::zeros(dtype, &shape)?;
                file.read_exact(tensor.bytes_mut())?;
                tensor
            }
        };
        let checksum = crc32c::crc32c(tensor.bytes());
        tensor.rest();
        (tensor, checksum)
    };
    require!(crate::is_intact(masked(checksum), entry.crc32c), DataLoss, "the data is damaged: it fails its checksum");
    Ok(tensor)
}

/// The lengths of strings are stored as varints, but enter the checksum as fixed-width integers.
pub(crate) fn checksum_of_lengths(lengths: impl Iterator<Item = u64>) -> u32 {
    lengths.fold(0, |crc, length| match u32::try_from(length) {
        Ok(short) => crc32c::crc32c_append(crc, &short.to_le_bytes()),
        Err(_) => crc32c::crc32c_append(crc, &length.to_le_bytes()),
    })
}

fn strings_with_checksum(mut content: Bytes, count: usize) -> Result<(Vec<Text>, u32)> {
    const LENGTHS_CHECKSUM_BYTES: usize = 4;
    let lengths = read_lengths(&mut content, count)?;
    let of_lengths = checksum_of_lengths(lengths.iter().copied());
    require!(content.len() >= LENGTHS_CHECKSUM_BYTES, DataLoss, "strings are cut short");
    let strings = take_strings(content.slice(LENGTHS_CHECKSUM_BYTES..), &lengths)?;
    Ok((strings, crc32c::crc32c_append(of_lengths, &content)))
}
