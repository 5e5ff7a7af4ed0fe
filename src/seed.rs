//! Random numbers keyed by what they are for, so that order and batching change nothing.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// A seed that depends on `seed`, the `purpose` and each of `indices`, the same on every platform.
pub fn derive(seed: u64, purpose: &str, indices: &[u64]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(purpose.as_bytes());
    for part in [seed].iter().chain(indices) {
        hasher.update(&part.to_le_bytes());
    }
    let mut bytes = [0; 8];
    hasher.finalize_xof().fill(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// A generator seeded by [`derive`].
pub fn rng(seed: u64, purpose: &str, indices: &[u64]) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(derive(seed, purpose, indices))
}
