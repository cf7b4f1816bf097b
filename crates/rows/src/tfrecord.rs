//! TFRecord: each record is its length, that length's checksum, its bytes and their checksum.

use std::io::{BufRead, BufReader, Read};

use flate2::read::ZlibDecoder;
use thalweg_formats::proto::Example;
use thalweg_formats::{has_checksum, message};
use thalweg_tensor::{Bytes, DType, Result, Tensor, Text, require};

use crate::stream::MAX_ROW_BYTES;
use crate::{Place, Row, Schema, Sink, example};

const HEADER_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

pub(crate) fn is_one(file: impl BufRead) -> bool {
    let mut header = [0; HEADER_BYTES];
    inflated(file).is_ok_and(|mut file| file.read_exact(&mut header).is_ok()) && checked(&header).is_some()
}

pub(crate) fn read(file: impl BufRead, schema: &Schema, sink: Sink<'_>) -> Result<()> {
    let mut file = inflated(file)?;
    for place in (1..).map(|number| Place("record", number)) {
        let Some(record) = next(&mut file).map_err(|error| error.about(place))? else { break };
        sink(row(schema, place, record)?)?;
    }
    Ok(())
}

/// A writer's `ZLIB` option packs the whole file.
fn inflated<'a>(mut file: impl BufRead + 'a) -> Result<Box<dyn BufRead + 'a>> {
    let head = file.fill_buf()?;
    let is_zlib = head.starts_with(&[0x78]) && head.get(..HEADER_BYTES).and_then(checked).is_none();
    Ok(if is_zlib { Box::new(BufReader::new(ZlibDecoder::new(file))) } else { Box::new(file) })
}

fn next(file: &mut impl BufRead) -> Result<Option<Bytes>> {
    if file.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut take = |len: usize| {
        let mut bytes = Vec::new();
        file.take((len + CHECKSUM_BYTES) as u64).read_to_end(&mut bytes)?;
        require!(bytes.len() == len + CHECKSUM_BYTES, DataLoss, "the file is cut short");
        require!(checked(&bytes).is_some(), DataLoss, "it fails its checksum: the file is damaged, or is no TFRecord");
        bytes.truncate(len);
        Ok(bytes)
    };
    let len = take(size_of::<u64>())?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
    require!(len <= MAX_ROW_BYTES as u64, ResourceExhausted, "it is longer than the limit of {MAX_ROW_BYTES} bytes");
    Ok(Some(take(len as usize)?.into()))
}

/// The bytes before their checksum, if that is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, &checksum) = bytes.split_last_chunk()?;
    has_checksum(content, u32::from_le_bytes(checksum)).then_some(content)
}

/// A record is the value of a sole string input, unless it is an Example that has a feature of that name.
fn row(schema: &Schema, place: Place, record: Bytes) -> Result<Row> {
    let whole = || schema.row_of_one(place, |_| Ok(Tensor::scalar(Text::from(record.clone()))));
    if !schema.features.is_empty() {
        return whole();
    }
    let example = message::decode::<Example>(record.clone());
    let is_feature = |key: &str| example.iter().flat_map(|example| &example.features.feature).any(|f| f.key == key);
    match schema.sole_input().map(|at| &schema.inputs[at]) {
        Some(sole) if sole.dtype == DType::String && !is_feature(&sole.key) => whole(),
        _ => {
            let example = example.map_err(|error| error.about(format_args!("{place} is no tf.Example")))?;
            schema.row(place, false, |_, field| example::value_of(&example, field))
        }
    }
}
