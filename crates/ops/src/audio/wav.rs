use std::io::Cursor;

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("DecodeWav", decode_wav), Op::host("EncodeWav", encode_wav)];

/// 16-bit PCM as floats in [-1, 1). Samples that the file lacks are silence, and channels that it lacks repeat its last.
fn decode_wav(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [contents] = call.inputs()?;
    let [] = contents.dims()?;
    let invalid = |cause| error!("the string is not a valid WAV file: {cause}");
    let reader = WavReader::new(&contents.item::<Text>()?[..]).map_err(invalid)?;
    let spec = reader.spec();
    let is_supported = spec.bits_per_sample == 16 && spec.sample_format == SampleFormat::Int;
    require!(is_supported, "the WAV file must hold 16-bit PCM, not {}-bit samples", spec.bits_per_sample);
    let stored = reader.into_samples::<i16>().collect::<Result<Vec<_>, _>>().map_err(invalid)?;
    let frames = stored.chunks_exact(spec.channels.into());
    let desired = |name, own| match call.attr::<i64>(name)? {
        -1 => Ok(own),
        size => usize::try_from(size).map_err(|_| error!("{name} cannot be {size}")),
    };
    let (length, channels) =
        (desired("desired_samples", frames.len())?, desired("desired_channels", spec.channels.into())?);
    let mut audio = Tensor::zeros(DType::F32, &[length, channels])?;
    for (out, frame) in audio.values_mut::<f32>()?.chunks_mut(channels.max(1)).zip(frames) {
        for (channel, sample) in out.iter_mut().enumerate() {
            *sample = f32::from(frame[channel.min(frame.len() - 1)]) / 32768.0;
        }
    }
    Ok([audio, Tensor::scalar(spec.sample_rate as i32)].into())
}

fn encode_wav(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [audio, rate] = call.inputs()?;
    let ([_, channels], [], rate) = (audio.dims()?, rate.dims()?, rate.int()?);
    let fits = (1..=i16::MAX as usize).contains(&channels) && rate > 0 && rate * 2 * channels as i64 <= u32::MAX.into();
    require!(fits && audio.len() < 1 << 30, "a WAV file cannot hold {:?} samples at {rate} a second", audio.shape());
    let spec = WavSpec {
        channels: channels as u16,
        sample_rate: rate as u32,
        bits_per_sample: 16,
        sample_format: SampleFormat::Int,
    };
    let (mut file, samples) = (Cursor::new(Vec::new()), audio.values::<f32>()?);
    let written = WavWriter::new(&mut file, spec).and_then(|mut writer| {
        samples.iter().try_for_each(|sample| writer.write_sample((sample * 32768.0).round() as i16))?;
        writer.finalize()
    });
    written.map_err(|cause| error!("the samples cannot be a WAV file: {cause}"))?;
    Ok([Tensor::scalar(Text::from(file.into_inner()))].into())
}
