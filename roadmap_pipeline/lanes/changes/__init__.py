"""Lane changes, by Viterbi decoding or by the peaks of azimuth."""
