//! The buffers that a byte stream is read into, which go to the sink and come back.

use std::{mem, sync::Mutex};

use crate::{lock, transport_stream::USUAL_PAYLOAD};

/// A whole number of payloads, so that a file leaves in full packets. A few fit the processor's cache.
pub(crate) const BLOCK_LEN: usize = 96 * USUAL_PAYLOAD;
const MAX_SPARE: usize = 8;

#[derive(Default)]
pub(crate) struct Blocks(Mutex<Vec<Vec<u8>>>);

impl Blocks {
    /// [`BLOCK_LEN`] bytes of no meaning.
    pub(crate) fn get(&self) -> Vec<u8> {
        let mut block = lock(&self.0).pop().unwrap_or_default();
        block.resize(BLOCK_LEN, 0);
        block
    }

    /// Takes the first `length` of the `filled` bytes in `block`, and moves the others to its start.
    pub(crate) fn cut(&self, block: &mut Vec<u8>, length: usize, filled: usize) -> Vec<u8> {
        // For a short read, a copy is cheaper than filling the block up again.
        if length < BLOCK_LEN / 4 {
            let data = block[..length].to_vec();
            block.copy_within(length..filled, 0);
            return data;
        }
        let mut data = mem::replace(block, self.get());
        block[..filled - length].copy_from_slice(&data[length..filled]);
        data.truncate(length);
        data
    }

    pub(crate) fn give_back(&self, data: Vec<u8>) {
        if data.capacity() == BLOCK_LEN {
            let mut spare = lock(&self.0);
            if spare.len() < MAX_SPARE {
                spare.push(data);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_cut_off_moves_to_the_start() {
        let (blocks, whole) =
            (Blocks::default(), Vec::from_iter((0..BLOCK_LEN).map(|at| at as u8)));
        for length in [0, 7, BLOCK_LEN / 4 + 7, BLOCK_LEN - 100] {
            let mut block = whole.clone();
            let data = blocks.cut(&mut block, length, length + 100);
            assert!(data == whole[..length] && block[..100] == whole[length..][..100]);
            assert_eq!(block.len(), BLOCK_LEN);
            blocks.give_back(data);
        }
    }
}
