//! Writes small integers, the commonest cells, with no loop and no `memcpy`, which in wasm calls the host.

const LIMIT: u64 = 100_000_000;

/// Writes nothing for a number of more than eight digits.
#[inline(always)]
pub fn push_small(out: &mut String, number: i64) -> bool {
    let size = number.unsigned_abs();
    if size >= LIMIT {
        return false;
    }
    if number < 0 {
        out.push('-');
    }
    // The number is halved three times, into lanes of four digits, two and one. Each product stands for a division.
    let fours = (size / 10_000) | ((size % 10_000) << 32);
    let upper = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = upper | ((fours - 100 * upper) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | ((twos - 10 * tens) << 8);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    // SAFETY: every byte that is added is an ASCII digit or NUL.
    let bytes = unsafe { out.as_mut_vec() };
    bytes.extend_from_slice(&((digits | 0x3030_3030_3030_3030) >> (8 * zeros)).to_le_bytes());
    bytes.truncate(bytes.len() - zeros as usize);
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_library() {
        let halves = (0..10_000).flat_map(|half| [half, half * 10_000, half * 10_001, -half * 9_973]);
        for number in halves.chain([100_000_000, i64::MIN]) {
            let mut out = String::new();
            let expected = if super::push_small(&mut out, number) { number.to_string() } else { String::new() };
            assert!(out == expected && out.is_empty() == (number.unsigned_abs() > 99_999_999), "{number}: {out}");
        }
    }
}
