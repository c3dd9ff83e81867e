//! Gathers, scatters and compactions. `Gather` and `Scatter` are the cases of `Take` and `Put` that have one key.
//!
//! `blocks` shares out the keys. `keys` and `masks` turn a batch of them into places in the table, and `rows` moves the
//! row at each place. Foreign code may change an exposed key meanwhile, so each index is checked where it is used.

mod blocks;
mod keys;
mod masked;
mod masks;
mod put;
mod rows;
mod survey;
mod walk;

use blocks::Work;
pub use blocks::{Origins, Produce, Producer};
use keys::{Keys, Places};
use ndfuse_core::backend::Arg;
use ndfuse_core::bytecode::{Action, Indexing, Instruction, Operand, Roles};
use ndfuse_core::{DType, Flags, Layout, Result};
use rows::{Direction, Rows};

use crate::threads::Threads;

/// The places of an instruction's operands in [`Origins`]. The output's follows those of the three inputs.
const FIRST_KEY: usize = 1;
const OUT: usize = 3;

/// What one pick costs besides its bytes, and how many bytes move in a nanosecond.
const PICK_NANOSECONDS: usize = 1;
const BYTES_IN_A_NANOSECOND: usize = 16;

/// An instruction that moves rows, with all that its parts share.
struct Transfer<'a> {
    threads: &'a Threads,
    direction: Direction,
    roles: Roles<'a, Arg<'a>>,
    /// The mask of a `Scatter`.
    only: Option<&'a Layout>,
    origins: Origins,
    producer: Option<&'a dyn Producer>,
}

/// Runs the instruction. A `producer` computes some of the inputs, a block at a time, and their buffers are unused.
///
/// # Safety
/// As for [`ndfuse_core::backend::Backend::execute`], with a `Gather`, `Scatter` or `Index` instruction.
#[inline]
pub unsafe fn execute(
    threads: &Threads,
    instruction: &Instruction<Arg<'_>>,
    producer: Option<&dyn Producer>,
) -> Result<Flags> {
    let mut origins = Origins([instruction.out.host_origin(); 4]);
    for (origin, input) in origins.0.iter_mut().zip(&instruction.inputs) {
        *origin = match input {
            Operand::Array(array) => array.host_origin(),
            Operand::Scalar(scalar) => scalar.bytes().as_ptr().cast_mut(),
        };
    }
    let direction = match instruction.action {
        Action::Scatter { add: true } | Action::Index(Indexing::Put { add: true }) => Direction::Add,
        action if action.updates() => Direction::Put,
        _ => Direction::Take,
    };
    let last = instruction.reads().last().expect("each has a key").layout;
    // SAFETY: the caller's promises are passed on.
    unsafe {
        let Some(roles) = instruction.roles(|array| array.layout) else {
            return masked::nonzero(threads, last, instruction.out.layout, origins, producer).map(|()| Flags::NONE);
        };
        let only = Some(last).filter(|_| instruction.inputs.len() == 3 && roles.second_key.is_none());
        let transfer = Transfer { threads, direction, roles, only, origins, producer };
        match direction {
            _ if transfer.key().dtype == DType::Bool => transfer.by_mask().map(|()| Flags::NONE),
            Direction::Take => transfer.take().map(|()| Flags::NONE),
            _ => transfer.put(),
        }
    }
}

impl Transfer<'_> {
    #[inline]
    fn key(&self) -> &Layout {
        self.roles.first_key.layout
    }

    #[inline]
    fn table(&self) -> &Layout {
        self.roles.table.layout
    }

    #[inline]
    fn packed(&self) -> Option<&Layout> {
        self.roles.packed.map(|packed| packed.layout)
    }

    #[inline]
    fn row_bytes(&self) -> usize {
        self.table().shape[self.roles.leading..].iter().product::<usize>() * self.table().dtype.size()
    }

    #[inline]
    fn work(&self, nanoseconds: usize) -> Work<'_> {
        let (threads, origins, producer) = (self.threads, self.origins, self.producer);
        Work { threads, picks: self.key().size(), row_bytes: self.row_bytes(), nanoseconds, origins, producer }
    }

    /// Roughly how long one thread takes to move this many rows.
    #[inline]
    fn nanoseconds(&self, rows: usize) -> usize {
        rows.saturating_mul(PICK_NANOSECONDS + self.row_bytes() / BYTES_IN_A_NANOSECOND)
    }

    #[inline]
    fn rows(&self) -> Rows {
        Rows::new(self.direction, self.table(), self.roles.leading, self.packed())
    }

    /// The places of a vector of int64 keys in a vector, which need no setting up. On 64 elements, that would take as
    /// long as the moves.
    #[inline]
    fn vector_places(&self) -> Option<Places> {
        let (&[extent], &[count]) = (&self.table().shape[..], &self.key().shape[..]) else { return None };
        let is_plain = self.key().dtype == DType::I64 && self.roles.leading == 1 && self.roles.second_key.is_none();
        let stride = self.table().strides[0] * self.table().dtype.size() as isize;
        let (indices, step) = (self.origins.0[FIRST_KEY].cast_const().cast(), self.key().strides[0]);
        (is_plain && count <= keys::BATCH && self.producer.is_none()).then_some(Places {
            indices,
            step,
            count,
            extent,
            stride,
            start: 0,
        })
    }

    /// # Safety
    /// As for [`execute`].
    #[inline]
    unsafe fn take(&self) -> Result<()> {
        let rows = self.rows();
        if let Some(places) = self.vector_places() {
            // SAFETY: these are all the places of the instruction's one key.
            return Ok(unsafe { rows.transfer(&self.origins, 0, &places) }?);
        }
        let keys = Keys::new(&self.roles);
        self.work(self.nanoseconds(self.key().size())).share(|blocks| {
            while let Some(block) = blocks.next()? {
                // SAFETY: the keys and rows are the instruction's, and each block has packed rows of its own.
                unsafe {
                    keys.each(&block.origins, block.picks, |done, places| rows.transfer(&block.origins, done, places))
                }?;
            }
            Ok(())
        })
    }
}
