//! A map for keys that are added in ascending order, and removed in nearly that order.
//!
//! With a `BTreeMap` instead, tiny keyed tasks are 1.3x to 1.6x slower.

use std::collections::VecDeque;

use super::shrink;

/// Removal leaves a gap, so that it need not move the other entries.
pub(crate) struct AscendingMap<K, V> {
    /// In ascending order. No gap is at an end, and gaps never outnumber the values.
    entries: VecDeque<(K, Option<V>)>,
    len: usize,
}

impl<K: Copy + Ord, V> AscendingMap<K, V> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            entries: VecDeque::with_capacity(capacity),
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `key` is above all earlier ones.
    #[inline(always)]
    pub fn push(&mut self, key: K, value: V) {
        self.entries.push_back((key, Some(value)));
        self.len += 1;
    }

    /// The position of the first entry whose key is at least `key`.
    fn position(&self, key: K) -> usize {
        match self.entries.front() {
            Some(&(first, _)) if first < key => self.entries.partition_point(|entry| entry.0 < key),
            _ => 0,
        }
    }

    pub fn get(&self, key: K) -> Option<&V> {
        let (found, value) = self.entries.get(self.position(key))?;
        value.as_ref().filter(|_| *found == key)
    }

    #[inline]
    pub fn first(&self) -> Option<&V> {
        self.entries.front()?.1.as_ref()
    }

    #[inline(always)]
    pub fn pop_first(&mut self) -> Option<V> {
        let (_, value) = self.entries.pop_front()?;
        self.note_removal();
        value
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let position = self.position(key);
        let (found, value) = self.entries.get_mut(position)?;
        let value = value.take_if(|_| *found == key)?;
        self.note_removal();
        Some(value)
    }

    #[inline]
    fn note_removal(&mut self) {
        self.len -= 1;
        while self
            .entries
            .pop_front_if(|entry| entry.1.is_none())
            .is_some()
        {}
        while (self.entries.pop_back_if(|entry| entry.1.is_none())).is_some() {}
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|entry| entry.1.is_some());
        }
        shrink::deque(&mut self.entries);
    }

    /// The entries whose key is at least `key`, in order.
    pub fn starting_at(&self, key: K) -> impl DoubleEndedIterator<Item = (K, &V)> {
        (self.entries.range(self.position(key)..))
            .filter_map(|(key, value)| Some((*key, value.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ascending, mut map) = (AscendingMap::with_capacity(0), BTreeMap::new());
        for newest in 0..3000_usize {
            ascending.push(newest, !newest);
            map.insert(newest, !newest);
            for _ in 0..3 {
                let key = (newest + 1).saturating_sub(random.usize(..20));
                assert_eq!(ascending.get(key), map.get(&key));
                assert_eq!(ascending.remove(key), map.remove(&key));
                assert!(
                    (ascending.starting_at(key))
                        .eq(map.range(key..).map(|(key, value)| (*key, value)))
                );
            }
            assert!(ascending.len() == map.len() && ascending.entries.len() <= 2 * map.len());
        }
    }
}
