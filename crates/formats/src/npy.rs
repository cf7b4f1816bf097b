//! NumPy's `.npy` arrays and `.npz` archives. Nothing is ever unpickled.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use bytes::{Buf, Bytes};
use half::bf16;
use thalweg_tensor::{DType, Result, Tensor, Text, bail, element_count, error, require};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::access::write_atomically;

/// NumPy's name for each type that it shares with TensorFlow, without the byte order.
const TYPES: &[(&str, DType)] = &[
    ("b1", DType::Bool),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C64),
    ("c16", DType::C128),
];
const MAGIC_AND_VERSION: &[u8] = b"\x93NUMPY\x01\x00";
const HEADER_ALIGNMENT: usize = 64;

pub fn read_array(path: &Path) -> Result<Tensor> {
    let read = || decode(BufReader::new(File::open(path)?));
    read().map_err(|error| error.about(path.display()))
}

/// The arrays with their keys, in the archive's order.
pub fn read_archive(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let damaged = |cause| error!(DataLoss, "not a valid .npz file: {cause}");
    let read = || {
        let mut archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
        let entries = (0..archive.len()).map(|index| {
            let entry = archive.by_index(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let tensor = decode(entry).map_err(|error| error.about(format_args!("{name:?}")))?;
            Ok((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor))
        });
        entries.collect::<Result<_>>()
    };
    read().map_err(|error| error.about(path.display()))
}

/// Replaces the file only once the whole archive is written.
pub fn write_archive(path: &Path, arrays: &[(&str, &Tensor)]) -> Result<()> {
    write_atomically(path, |file| zip_arrays(file, arrays)).map_err(|error| error.about(path.display()))
}

fn zip_arrays(out: impl Write + Seek, arrays: &[(&str, &Tensor)]) -> Result<()> {
    let mut archive = ZipWriter::new(out);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (key, tensor) in arrays {
        archive.start_file(format!("{key}.npy"), options).map_err(std::io::Error::from)?;
        encode(&mut archive, tensor).map_err(|error| error.about(format_args!("{key:?}")))?;
    }
    Ok(archive.finish().map_err(std::io::Error::from)?.flush()?)
}

struct Header {
    /// The byte order, the kind and the size, as in `<f4`.
    element: String,
    is_column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    fn read(file: &mut impl Read) -> Result<Header> {
        let invalid = |cause| error!(DataLoss, "not a valid .npy file: {cause}");
        let mut take = |len: u64| {
            let mut bytes = Vec::new();
            file.take(len).read_to_end(&mut bytes)?;
            if bytes.len() as u64 == len { Ok(Bytes::from(bytes)) } else { Err(invalid("it is cut short")) }
        };
        let length = match take(MAGIC_AND_VERSION.len() as u64)?.strip_prefix(b"\x93NUMPY") {
            Some([1, 0]) => take(2)?.get_uint_le(2),
            Some([2 | 3, 0]) => take(4)?.get_uint_le(4),
            _ => return Err(invalid("it does not start as one")),
        };
        let text: String = String::from_utf8_lossy(&take(length)?).split_whitespace().collect();
        require!(!text.contains("'descr':["), "it holds records, and a tensor has one type");
        Header::parse(&text.replace('"', "'")).ok_or_else(|| invalid("its header is damaged"))
    }

    /// It is a Python literal with three fixed keys. A parser for any literal takes exponential time on nested brackets.
    fn parse(text: &str) -> Option<Header> {
        let between = |start: &str, end: &[char]| Some(text.split_once(start)?.1.split_once(end)?.0);
        let sizes = between("'shape':(", &[')'])?.split_terminator(',');
        Some(Header {
            element: between("'descr':'", &['\''])?.into(),
            is_column_major: between("'fortran_order':", &[',', '}'])?.to_ascii_lowercase().parse().ok()?,
            // Python 2 wrote 3L.
            shape: sizes.map(|size| size.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?,
        })
    }
}

fn decode(mut file: impl Read) -> Result<Tensor> {
    let Header { element, is_column_major, shape } = Header::read(&mut file)?;
    let (is_big_endian, name) = (element.starts_with('>'), element.trim_start_matches(['<', '>', '|', '=']));
    let (kind, length) = name.split_at_checked(1).unwrap_or_default();
    let (dtype, width, word) = match (TYPES.iter().find(|(known, _)| *known == name), kind, length.parse::<usize>()) {
        (Some(&(_, dtype)), ..) => (dtype, dtype.width(), dtype.real().width()),
        (None, "S", Ok(length)) => (DType::String, length, 1),
        (None, "U", Ok(length)) => (DType::String, length.saturating_mul(4), 4),
        (None, "O", _) => {
            let error = error!("it holds pickled Python objects, which Thalweg never loads");
            return Err(error.note("try", "numpy.save(path, array.astype('S')) for strings"));
        }
        _ => bail!("TensorFlow has no type for NumPy's {:?}", format!("{element:.20}")),
    };
    let needed = element_count(&shape)?.saturating_mul(width);

    // Asking for a byte more reaches the end of an archive's entry, which is when its checksum is tested.
    let mut data = Vec::new();
    file.take((needed as u64).saturating_add(1)).read_to_end(&mut data)?;
    require!(data.len() >= needed, DataLoss, "the file is cut short: it has {} of {needed} bytes of data", data.len());
    data.truncate(needed);
    if data.is_empty() {
        return Tensor::zeros(dtype, &shape);
    }
    if is_big_endian {
        data.chunks_exact_mut(word).for_each(<[u8]>::reverse);
    }
    if is_column_major {
        data = row_major(&data, &shape, width);
    }
    match dtype {
        DType::String if word == 1 => {
            Tensor::new(&shape, data.chunks_exact(width).map(|padded| unpadded(padded.into())).collect())
        }
        DType::String => Tensor::new(&shape, data.chunks_exact(width).map(utf8_of_utf32).collect::<Result<_>>()?),
        _ => Tensor::from_bytes(dtype, &shape, &data),
    }
}

fn unpadded(mut text: Vec<u8>) -> Text {
    text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    text.into()
}

fn utf8_of_utf32(padded: &[u8]) -> Result<Text> {
    let text = padded.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit)));
    Ok(unpadded(text.collect::<Option<String>>().ok_or_else(|| error!("a string is not valid Unicode"))?.into()))
}

fn row_major(column_major: &[u8], shape: &[usize], width: usize) -> Vec<u8> {
    let count = column_major.len() / width;
    let mut data = Vec::with_capacity(column_major.len());
    for position in 0..count {
        let (mut rest, mut source) = (position, 0);
        for &size in shape.iter().rev() {
            (rest, source) = (rest / size, source * size + rest % size);
        }
        data.extend_from_slice(&column_major[source * width..][..width]);
    }
    data
}

fn encode(out: &mut impl Write, tensor: &Tensor) -> Result<()> {
    match tensor.dtype().storage() {
        // NumPy has no bfloat16, and float32 holds every one of them.
        DType::BF16 => {
            let widened = tensor.values::<bf16>()?.iter().map(|value| value.to_f32());
            encode(out, &Tensor::new(tensor.shape(), widened.collect())?)
        }
        DType::String => {
            let strings = tensor.values::<Text>()?;
            let width = strings.iter().map(|text| text.len()).fold(1, usize::max);
            write_header(out, &format!("|S{width}"), tensor.shape())?;
            let padding = vec![0; width];
            Ok(strings.iter().try_for_each(|text| out.write_all(text).and(out.write_all(&padding[text.len()..])))?)
        }
        stored => {
            let name = TYPES.iter().find(|(_, dtype)| *dtype == stored);
            let (name, _) = name.ok_or_else(|| error!("NumPy has no type for a {stored}"))?;
            write_header(out, &format!("<{name}"), tensor.shape())?;
            Ok(out.write_all(tensor.bytes())?)
        }
    }
}

fn write_header(out: &mut impl Write, element: &str, shape: &[usize]) -> Result<()> {
    let sizes: String = shape.iter().map(|size| format!("{size},")).collect();
    let fields = format!("{{'descr': '{element}', 'fortran_order': False, 'shape': ({sizes})}}");
    let start = MAGIC_AND_VERSION.len() + size_of::<u16>();
    let length = (start + fields.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - start;
    out.write_all(MAGIC_AND_VERSION)?;
    out.write_all(&(length as u16).to_le_bytes())?;
    Ok(writeln!(out, "{fields:0$}", length - 1)?)
}
