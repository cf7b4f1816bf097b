//! Pixels to image files. A PNG decodes to TensorFlow's very pixels, but neither format has its very bytes.

use jpeg_encoder::{ColorType, Encoder, PixelDensity, PixelDensityUnit, SamplingFactor};

use crate::prelude::*;
use crate::string::Packer;

pub(super) const OPS: &[Op] =
    &[Op::host("EncodePng", png), Op::host("EncodeJpeg", jpeg), Op::host("EncodeJpegVariableQuality", jpeg)];

/// Any leading axes are a batch.
fn png(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let ([images], level) = (call.inputs()?, call.attr::<i64>("compression")?);
    require!((-1..=9).contains(&level), "the compression must be from -1 to 9, not {level}");
    let Some((batch, &[height, width, channels @ 1..=4])) =
        images.shape().split_last_chunk().filter(|_| !images.is_empty())
    else {
        bail!("expected images of 1 to 4 channels, not a tensor of shape {:?}", images.shape());
    };
    let (mut files, mut big_endian) = (Packer::default(), images.bytes().to_vec());
    big_endian.chunks_mut(images.dtype().width()).for_each(<[u8]>::reverse);
    for image in big_endian.chunks(height * width * channels * images.dtype().width()) {
        files.push(|file| {
            let mut encoder = png::Encoder::new(file, width as u32, height as u32);
            encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
            encoder.set_depth(if images.dtype() == DType::U8 { png::BitDepth::Eight } else { png::BitDepth::Sixteen });
            encoder.set_deflate_compression(match level {
                0 => png::DeflateCompression::NoCompression,
                _ => png::DeflateCompression::Level(level.try_into().unwrap_or(6)),
            });
            let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(image));
            written.map_err(|cause| error!("the image cannot be a PNG: {cause}"))
        })?;
    }
    Ok([files.into_tensor(batch)?].into())
}

fn jpeg(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    const XMP: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
    let (image, flag) = (&call.inputs[0], |name, default| call.optional_attr(name).map(|flag| flag.unwrap_or(default)));
    let [height, width, channels] = image.dims()?;
    let colour = match (call.optional_attr("format")?.unwrap_or(""), channels) {
        ("" | "grayscale", 1) => ColorType::Luma,
        ("" | "rgb", 3) => ColorType::Rgb,
        (format, _) => bail!("an image of {channels} channels cannot be a JPEG of the format {format:?}"),
    };
    let quality =
        call.inputs.get(1).map_or_else(|| call.attr("quality"), |given| given.dims::<0>().and_then(|_| given.int()))?;
    require!((0..=100).contains(&quality), "the quality must be from 0 to 100, not {quality}");
    let side = |size| u16::try_from(size).map_err(|_| error!("a JPEG cannot be {height} by {width}"));

    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, quality as u8);
    let is_downsampled = flag("chroma_downsampling", true)?;
    encoder.set_sampling_factor(if is_downsampled { SamplingFactor::R_4_2_0 } else { SamplingFactor::R_4_4_4 });
    encoder.set_progressive(flag("progressive", false)?);
    encoder.set_optimized_huffman_tables(flag("optimize_size", false)?);
    if let Some(unit) = call.optional_attr::<&str>("density_unit")? {
        let density = (call.attr::<i64>("x_density")? as u16, call.attr::<i64>("y_density")? as u16);
        let unit = if unit == "cm" { PixelDensityUnit::Centimeters } else { PixelDensityUnit::Inches };
        encoder.set_density(PixelDensity { density, unit });
    }
    let failed = |cause| error!("the image cannot be a JPEG: {cause}");
    if let Some(metadata) = call.optional_attr::<Text>("xmp_metadata")?.filter(|metadata| !metadata.is_empty()) {
        encoder.add_app_segment(1, [XMP, &metadata].concat()).map_err(failed)?;
    }
    encoder.encode(image.bytes(), side(width)?, side(height)?, colour).map_err(failed)?;
    Ok([Tensor::scalar(Text::from(file))].into())
}
