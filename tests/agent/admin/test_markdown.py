from agent.admin.markdown import markdown_tree


def test_markdown_becomes_a_tree_with_no_markup_images_or_odd_links():
    text = "2. `a` <b>\n\n![seen](https://example.com/a.png) [x](data:text/html,1) [y](/admin/logout/) [z](https://example.com)"
    assert markdown_tree(text) == [
        {
            "tag": "ol",
            "start": 2,
            "children": [{"tag": "li", "children": [{"tag": "code", "children": ["a"]}, " <b>"]}],
        },
        {
            "tag": "p",
            "children": [
                "seen",
                " [x](data:text/html,1) ",
                "y",
                " ",
                {"tag": "a", "href": "https://example.com", "children": ["z"]},
            ],
        },
    ]
