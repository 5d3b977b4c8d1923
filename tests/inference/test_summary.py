from lit_bwe.inference.summary import Outcome, summary


def test_one_file_gets_one_line():
    assert list(summary([Outcome("a.amr", 4, [4])], 0, 0)) == ["a.amr: enhanced all 4.0 s"]


def test_a_long_run_lists_only_what_was_not_enhanced_in_full():
    others = [Outcome("mixed.wav", 8, [8, 3]), Outcome("studio.wav", 2, [0])]
    mixed, studio, _, totals = summary([Outcome("a.amr", 4, [4])] * 10_000 + others, failed=2, left_out=3)
    assert mixed == "mixed.wav: of 8.0 s, enhanced 8.0 s in channel 1, 3.0 s in channel 2"
    assert studio == "studio.wav: left all 2.0 s as it was"
    assert totals == "10,007 files: 10,000 enhanced in full, 1 enhanced in part, 1 left as it was, 2 failed, 3 left out"
