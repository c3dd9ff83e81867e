//! A bit generator's output, a buffer at a time.

const BUFFERED: usize = 512;

pub trait Stream: Clone + Send {
    fn fill(&mut self, words: &mut [u64]);

    fn skip(&mut self, words: u64);

    /// The number in `[0, 1)` that NumPy makes of a word.
    fn unit(word: u64) -> f64;
}

/// Reads a stream, and counts the words that it has given out.
pub struct Words<S> {
    stream: S,
    buffer: [u64; BUFFERED],
    next: usize,
    /// The position of the word after the buffer's last.
    end: u64,
}

impl<S: Stream> Words<S> {
    /// The stream's next word is said to be at this position.
    pub fn new(stream: S, position: u64) -> Words<S> {
        Words { stream, buffer: [0; BUFFERED], next: BUFFERED, end: position }
    }

    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.end - (BUFFERED - self.next) as u64
    }

    /// The next word, which is not used up.
    #[inline(always)]
    pub fn peek(&mut self) -> u64 {
        if self.next >= BUFFERED {
            self.refill();
        }
        self.buffer[self.next % BUFFERED]
    }

    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        let word = self.peek();
        self.next += 1;
        word
    }

    #[inline(always)]
    pub fn unit(&mut self) -> f64 {
        S::unit(self.word())
    }

    /// Has the next word read as this one.
    pub(crate) fn replace_next(&mut self, word: u64) {
        self.peek();
        self.buffer[self.next] = word;
    }

    #[inline(never)]
    fn refill(&mut self) {
        self.stream.fill(&mut self.buffer);
        (self.next, self.end) = (0, self.end + BUFFERED as u64);
    }
}
