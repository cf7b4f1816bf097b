//! The decoding ops. All but DecodeBmp take any format, and differ in their attributes and the rank of their result.

use super::codec::{self, Format};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("DecodeImage", decode),
    Op::host("DecodeBmp", decode),
    Op::host("DecodeGif", decode),
    Op::host("DecodeJpeg", decode),
    Op::host("DecodePng", decode),
    Op::host("DecodeWebP", decode),
    Op::host("DecodeAndCropJpeg", decode_and_crop),
    Op::host("ExtractJpegShape", jpeg_shape),
];

fn contents<'a>(call: &'a Call<'_>) -> Result<&'a Text> {
    let [] = call.inputs[0].dims()?;
    call.inputs[0].item()
}

fn decode(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (file, op) = (contents(call)?, call.op());
    let (format, shrink) = (Format::of(file)?, call.optional_attr::<usize>("ratio")?.unwrap_or(1));
    require!(
        op == "DecodeImage" || (op == "DecodeBmp") == (format == Format::Bmp),
        "{op} cannot read a {format:?} file"
    );
    let channels = match call.optional_attr::<usize>("channels")?.unwrap_or(3) {
        0 => None,
        count @ (1 | 3 | 4) => Some(count),
        other => bail!("the number of channels must be 0, 1, 3 or 4, not {other}"),
    };
    let image = match format {
        Format::Bmp => codec::bmp(file, channels)?,
        Format::Jpeg => codec::jpeg(file, channels, shrink)?,
        Format::Png => codec::png(file, channels)?,
        Format::Gif | Format::WebP => {
            require!(format == Format::WebP || channels.is_none_or(|count| count == 3), "a GIF has 3 channels");
            let expands = call.optional_attr::<bool>("expand_animations")?;
            let most = if expands == Some(false) { 1 } else { usize::MAX };
            let frames =
                if format == Format::Gif { codec::gif(file, most)? } else { codec::webp(file, channels, most)? };
            let keeps_frames = expands.unwrap_or(matches!(op, "DecodeGif" | "DecodeWebP"));
            require!(keeps_frames || frames.shape()[0] == 1, "{op} cannot read an animation");
            if keeps_frames { frames } else { frames.row(0)? }
        }
    };
    let dtype = call.optional_attr("dtype")?.unwrap_or(DType::U8);
    let image = call.compute([&image], |[image]| {
        let image = if op == "DecodeGif" && image.rank() == 3 { image.expand_dims(0) } else { image };
        let scale = match (image.dtype(), dtype) {
            (DType::U8, DType::U16) => 256.0,
            (DType::U16, DType::U8) => 1.0 / 256.0,
            (DType::U8, DType::F32) => 1.0 / 255.0,
            (DType::U16, DType::F32) => 1.0 / 65535.0,
            _ => return Ok(image),
        };
        Ok((image.cast(DType::F32) * scale).cast(dtype))
    });
    Ok([image?].into())
}

fn decode_and_crop(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    require!(Format::of(contents(call)?)? == Format::Jpeg, "the string is not a JPEG file");
    let (image, window) = (decode(call)?.remove(0), call.inputs[1].ints()?);
    let [top, left, height, width] = window[..] else { bail!("the window must have 4 elements, not {}", window.len()) };
    let fits =
        |start: i64, size: i64, axis: usize| start >= 0 && size > 0 && start + size <= image.shape()[axis] as i64;
    require!(fits(top, height, 0) && fits(left, width, 1), "the window {window:?} is outside {:?}", image.shape());
    Ok([call.compute([&image], |[image]| Ok(image.narrow(0, top, height).narrow(1, left, width)))?].into())
}

fn jpeg_shape(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let shape = codec::jpeg_shape(contents(call)?)?.map(|size| size as i64);
    Ok([Tensor::from_ints(call.attr("output_type")?, &[3], &shape)?].into())
}
