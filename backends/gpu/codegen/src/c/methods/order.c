
// Writes one run of a row's elements, merging sorted stretches of `width` in pairs. Ties go to the left stretch.
FUNCTION void merge(i64 item, GLOBAL $T* keys, GLOBAL $T* merged, GLOBAL i64* places, GLOBAL i64* moved,
                    b8 has_places, i64 length, i64 run, i64 width) {
    i64 runs = (length + run - 1) / run, row = item / runs * length, at = item % runs * run;
    i64 end = at + run < length ? at + run : length;
    keys += row;
    while (at < end) {
        i64 begin = at & -(2 * width), middle = begin + width < length ? begin + width : length;
        i64 stop = middle + width < length ? middle + width : length, written = at - begin;
        // How many of the elements before `at` came from the left.
        i64 low = written > stop - middle ? written - (stop - middle) : 0;
        i64 high = written < middle - begin ? written : middle - begin;
        while (low < high) {
            i64 guess = (low + high) >> 1;
            if (before(keys[middle + written - guess - 1], keys[begin + guess])) high = guess; else low = guess + 1;
        }
        for (i64 left = begin + low, right = middle + written - low; at < end && at < stop; at++) {
            b8 takes_right = left >= middle || (right < stop && before(keys[right], keys[left]));
            i64 from = takes_right ? right : left;
            right += takes_right, left += !takes_right;
            merged[row + at] = keys[from];
            if (has_places) moved[row + at] = width == 1 ? from : places[row + from];
        }
    }
}

FUNCTION i64 search(GLOBAL $T* sorted, i64 length, $T key, b8 right) {
    i64 low = 0, high = length;
    while (low < high) {
        i64 guess = (low + high) >> 1;
        if (right ? !before(key, sorted[guess]) : before(sorted[guess], key)) low = guess + 1; else high = guess;
    }
    return low;
}

FUNCTION void work(i64 item, GLOBAL $T* from, GLOBAL $T* other, GLOBAL i64* places, GLOBAL i64* moved,
                   i64 step, i64 length, i64 option, i64 width) {
    if (step == 2) moved[item] = search(from, length, other[item], option != 0);
    else merge(item, from, other, places, moved, step == 1, length, option, width);
}
