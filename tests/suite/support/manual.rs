//! The manual's examples.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

const SHOP: &str = r#"url = "${env.SHOP_URL}"
read_headers = { Authorization = "Bearer ${env.SHOP_READ_KEY}" }
write_headers = { Authorization = "Bearer ${env.SHOP_WRITE_KEY}" }"#;

/// The page's code blocks.
pub fn blocks(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("docs/{page}.md")).unwrap();
    let mut blocks = Vec::new();
    let mut inside = false;
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => {
                blocks.push(String::new());
                inside = true;
            }
            Event::End(TagEnd::CodeBlock) => inside = false,
            Event::Text(code) if inside => *blocks.last_mut().unwrap() += &code,
            _ => {}
        }
    }
    blocks
}

/// The first of the page's examples that holds `words`, with the shop in the place of its system.
pub fn example(page: &str, words: &str) -> String {
    let block = blocks(page).into_iter().find(|block| block.contains(words)).expect(words);
    let lines = block.lines().map(|line| if line.starts_with("url = ") { SHOP } else { line });
    Vec::from_iter(lines).join("\n").replace("BANK_WEBHOOK", "SHOP_WEBHOOK") + "\n"
}
