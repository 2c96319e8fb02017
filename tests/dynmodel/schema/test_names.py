from dynmodel.schema.names import name_problem, names_from_labels


def test_every_label_gets_a_valid_name_of_its_own():
    labels = ["Цена", "客户", "Straße", "A+", "A-", "2nd", "?", "!", "a b", "A B", "x" * 300, "x" * 301]
    expected = ["tsena", "ke_hu", "strasse", "a_plus", "a_minus", "value_2_nd", "value", "value_2", "a_b", "a_b_2"]
    assert names_from_labels(labels, is_type=False)[:10] == expected
    for is_type in (False, True):
        names = names_from_labels(labels, is_type=is_type)
        assert (len(set(names)), set(map(name_problem, names))) == (len(labels), {None})
