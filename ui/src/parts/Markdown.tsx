// Markdown as elements, never as HTML. Raw HTML, images and links stay text.

import { Lexer, type MarkedToken, type Token, Tokenizer } from "marked";
import { type ComponentChildren, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { visible } from "../text";

/** The lexer is slow on some long inputs, and the window must not hang on a report. */
const LIMIT = 50_000;

/** Markdown would drop a line such as `[a]: b`, and a plan must be read whole. */
class HidesNothing extends Tokenizer {
  override def(): undefined {
    return undefined;
  }
}

/** Each of `doubted` is marked "not looked at" where the text names it. */
export function Markdown({ text, doubted }: { text: string; doubted?: string[] }): JSX.Element {
  const content = useMemo(() => {
    const options = { gfm: true, breaks: true, tokenizer: new HidesNothing() };
    try {
      if (text.length <= LIMIT) return draw(Lexer.lex(visible(text), options), marker(doubted));
    } catch (error) {
      console.error(error);
    }
    return <p class="words">{marker(doubted)(visible(text))}</p>;
  }, [text, doubted]);
  return <div class="markdown">{content}</div>;
}

type Marker = (text: string) => ComponentChildren;

function marker(paths: string[] = []): Marker {
  if (paths.length === 0) return (text) => text;
  const longestFirst = paths.map(visible).sort((one, other) => other.length - one.length);
  const any = longestFirst.map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const pattern = new RegExp(`(?<![\\w/-])((?:${any})(?::\\d+)*)(?![\\w/-]|\\.\\w)`);
  const mark = (path: string): JSX.Element => (
    <mark>
      {path} <small>not looked at</small>
    </mark>
  );
  return (text) => text.split(pattern).map((piece, index) => (index % 2 ? mark(piece) : piece));
}

function draw(tokens: Token[], mark: Marker): ComponentChildren {
  return tokens.map((token) => drawOne(token as MarkedToken, mark));
}

function drawOne(token: MarkedToken, mark: Marker): ComponentChildren {
  const inner = (holder: { tokens: Token[] }): ComponentChildren => draw(holder.tokens, mark);
  switch (token.type) {
    case "space":
      return null;
    case "br":
    case "hr":
      return h(token.type, null);
    case "paragraph":
      return <p>{inner(token)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, inner(token));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, inner(token));
    case "code":
      return <pre>{mark(token.text)}</pre>;
    case "codespan":
      return <code>{mark(token.text)}</code>;
    case "link":
      if (token.title) return mark(token.raw);
      return token.text === token.href ? mark(token.text) : [inner(token), " (", mark(token.href), ")"];
    case "list": {
      const box = (isTicked?: boolean): string => (isTicked ? "☑ " : "☐ ");
      const items = token.items.map((item) => h("li", null, item.task && box(item.checked), inner(item)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table": {
      const row = (tag: string, cells: { tokens: Token[] }[]): JSX.Element => (
        <tr>{cells.map((cell) => h(tag, null, inner(cell)))}</tr>
      );
      return (
        <table>
          <thead>{row("th", token.header)}</thead>
          <tbody>{token.rows.map((cells) => row("td", cells))}</tbody>
        </table>
      );
    }
    case "text":
      return token.tokens ? draw(token.tokens, mark) : mark(token.text);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="words">{mark(token.raw)}</p> : token.raw;
    default:
      return mark(token.raw);
  }
}
