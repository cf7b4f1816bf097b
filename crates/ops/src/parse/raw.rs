use std::fmt::Display;
use std::io::Read;

use buffa::Message;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::StreamingDecoder;
use thalweg_formats::{message, tensor_of};
use thalweg_graph::attr::tensor_proto;

use crate::prelude::*;
use crate::string::Packer;

pub(super) const OPS: &[Op] = &[
    Op::host("DecodeRaw", decode_raw),
    Op::host("DecodePaddedRaw", decode_raw),
    Op::host("DecodeCompressed", decompress),
    Op::host("SerializeTensor", serialize_tensor),
    Op::host("ParseTensor", parse_tensor),
];

/// What all the strings of one DecodeCompressed may unpack to.
const MAX_UNPACKED_BYTES: u64 = 1 << 31;

/// Reads each string as numbers. The padded form first cuts it, or pads it with zeros, to a fixed length.
fn decode_raw(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (strings, dtype) = (call.inputs[0].values::<Text>()?, call.attr::<DType>("out_type")?);
    let length = match call.inputs.get(1).map(|fixed| fixed.dims::<0>().and_then(|_| fixed.int())).transpose()? {
        Some(fixed) if fixed <= 0 => bail!("the fixed length must be positive, not {fixed}"),
        Some(fixed) => fixed as usize,
        None => {
            let first = strings.first().map_or(0, |text| text.len());
            if let Some(other) = strings.iter().find(|text| text.len() != first) {
                bail!("the strings must have one length, not {first} and {}", other.len());
            }
            first
        }
    };
    require!(length % dtype.width() == 0, "{length} bytes are not a whole number of {dtype} elements");
    let mut bytes = Tensor::zeros(DType::U8, &[strings.len(), length])?;
    for (row, text) in bytes.bytes_mut().chunks_mut(length.max(1)).zip(strings) {
        row[..text.len().min(length)].copy_from_slice(&text[..text.len().min(length)]);
    }
    if !call.attr::<bool>("little_endian")? {
        bytes.bytes_mut().chunks_mut(dtype.real().width()).for_each(<[u8]>::reverse);
    }
    let shape = [call.inputs[0].shape(), &[length / dtype.width()]].concat();
    Ok([Tensor::from_bytes(dtype, &shape, bytes.bytes())?].into())
}

fn decompress(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([strings], format, mut unpacked) = (call.inputs()?, call.attr::<&str>("compression_type")?, Packer::default());
    let damaged = |cause: &dyn Display| error!(DataLoss, "the {format} stream is damaged: {cause}");
    for packed in strings.values::<Text>()? {
        let reader: Box<dyn Read> = match format {
            "" => Box::new(&packed[..]),
            "ZLIB" => Box::new(ZlibDecoder::new(&packed[..])),
            "GZIP" => Box::new(MultiGzDecoder::new(&packed[..])),
            "ZSTD" => Box::new(StreamingDecoder::new(&packed[..]).map_err(|cause| damaged(&cause))?),
            _ => bail!("the compression must be ZLIB, GZIP, ZSTD or none, not {format:?}"),
        };
        unpacked.push(|out| {
            let read = reader.take(MAX_UNPACKED_BYTES + 1 - out.len() as u64).read_to_end(out);
            read.map_err(|cause| damaged(&cause))?;
            require!(
                out.len() as u64 <= MAX_UNPACKED_BYTES,
                ResourceExhausted,
                "the strings unpack to more than 2 GiB"
            );
            Ok(())
        })?;
    }
    Ok([unpacked.into_tensor(strings.shape())?].into())
}

fn serialize_tensor(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    Ok([Tensor::scalar(Text::from(tensor_proto(&call.inputs[0])?.encode_to_vec()))].into())
}

fn parse_tensor(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([serialized], dtype) = (call.inputs()?, call.attr::<DType>("out_type")?);
    let [] = serialized.dims()?;
    let tensor = tensor_of(&message::decode(serialized.item::<Text>()?.to_bytes())?);
    let tensor = tensor.map_err(|cause| error!("the string is not a serialized tensor: {}", cause.message()))?;
    require!(tensor.dtype() == dtype, "the serialized tensor is {}, not {dtype}", tensor.dtype());
    Ok([tensor].into())
}
