use siphasher::sip::SipHasher24;

use super::packer::map_each;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("StringToHashBucketFast", |call| to_buckets(call, farmhash::fingerprint64)),
    Op::host("StringToHashBucket", |call| to_buckets(call, murmur)),
    Op::host("StringToHashBucketStrong", to_keyed_buckets),
    Op::host("Fingerprint", fingerprint),
];

fn to_buckets(call: &Call<'_>, hash: impl Fn(&[u8]) -> u64) -> Result<Vec<Tensor>> {
    let buckets = call.attr::<usize>("num_buckets")? as u64;
    map_each(&call.inputs[0], |text| (hash(text) % buckets) as i64)
}

fn to_keyed_buckets(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let key: Vec<i64> = call.attr("key")?;
    let [first, second] = key[..] else { bail!("the key must have 2 elements, not {}", key.len()) };
    let hasher = SipHasher24::new_with_keys(first as u64, second as u64);
    to_buckets(call, |text| hasher.hash(text))
}

/// MurmurHash64A, with TensorFlow's seed.
pub(crate) fn murmur(text: &[u8]) -> u64 {
    const SEED: u64 = 0xde_cafc_affe;
    let scramble = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ (word >> 47);
    let (words, tail) = text.as_chunks();
    let mix = |hash, &word| scramble(hash ^ scramble(fold(scramble(u64::from_le_bytes(word)))));
    let mut hash = words.iter().fold(SEED ^ scramble(text.len() as u64), mix);
    if !tail.is_empty() {
        hash = scramble(hash ^ tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(scramble(fold(hash)))
}

/// Eight bytes for each row. A row of several strings has the fingerprint of their fingerprints.
fn fingerprint(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [data, method] = call.inputs()?;
    require!(method.rank() == 0 && method.item::<Text>()? == "farmhash64", "the method must be \"farmhash64\"");
    let &rows = data.shape().first().ok_or_else(|| error!("the data must have at least one axis"))?;
    let of = |bytes: &[u8]| farmhash::fingerprint64(bytes).to_le_bytes();
    let mut prints = Tensor::zeros(DType::U8, &[rows, 8])?;
    for (index, print) in prints.bytes_mut().as_chunks_mut().0.iter_mut().enumerate() {
        let row = data.row(index)?;
        *print = match row.dtype() {
            dtype if dtype.is_plain() => of(row.bytes()),
            _ if row.len() == 1 => of(row.item::<Text>()?),
            _ => of(&row.values::<Text>()?.iter().flat_map(|text| of(text)).collect::<Vec<_>>()),
        };
    }
    Ok([prints].into())
}
