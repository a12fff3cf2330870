#include "report/html/markup.h"

#include <cmath>

#include "base/text.h"
#include "report/report.h"

namespace headrace {
namespace html {
namespace {

constexpr std::string_view kStyles = R"(
.headrace{--ink:#1b2430;--soft:#5d6877;--rule:#e2e6ec;--page:#f6f7f9;--card:#fff;--c0:#2563c9;--c1:#e07b1a;--c2:#1d9a78;
--c3:#8b5cc9;--c4:#c9a11d;--c5:#3aa7c9;--c6:#8a94a3;--c7:#d12f3f;font:14px/1.45 system-ui,sans-serif;color:var(--ink);
background:var(--page);max-width:1180px;margin:0 auto;padding:24px 16px;overflow-wrap:anywhere;text-align:left}
.headrace *{box-sizing:border-box}
.headrace h1{font-size:24px;line-height:1.2;margin:0 0 4px;color:inherit}
.headrace h2{font-size:17px;margin:28px 0 10px;color:inherit}
.headrace summary{font-size:17px;font-weight:700;margin:28px 0 10px;cursor:pointer}
.headrace h3{font-size:14px;margin:0 0 10px;color:inherit}
.headrace p{margin:0 0 6px}
.headrace code{font:12.5px ui-monospace,monospace;background:var(--page);border:1px solid var(--rule);border-radius:4px;
padding:1px 5px;color:inherit}
.headrace .soft{color:var(--soft)}
.headrace .label{white-space:nowrap}
.headrace p.note{color:var(--soft);font-size:12px;margin:8px 0 0}
.headrace .cards{display:grid;gap:12px;grid-template-columns:repeat(auto-fill,minmax(min(100%,330px),1fr))}
.headrace .card,.headrace .figure{background:var(--card);border:1px solid var(--rule);border-radius:8px;padding:14px;
min-width:0}
.headrace .wide{grid-column:1/-1}
.headrace .figures{display:grid;gap:12px;grid-template-columns:repeat(auto-fit,minmax(140px,1fr));margin-top:16px}
.headrace .figure b{display:block;font-size:22px;line-height:1.25}
.headrace .figure span{color:var(--soft);font-size:12.5px}
.headrace .flag{background:#fdf0df;color:#8a4a08;border-radius:4px;padding:1px 6px;font-size:12px;font-weight:500;
display:inline-block}
.headrace .scroll{overflow-x:auto}
.headrace table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums;margin:0;
table-layout:auto;color:inherit}
.headrace tr,.headrace tbody tr:nth-child(odd){background:none}
.headrace th,.headrace td{text-align:left;padding:4px 8px;border:0;border-top:1px solid var(--rule);vertical-align:top;
overflow-wrap:break-word;max-width:60em}
.headrace table>tbody:first-child>tr:first-child>td{border-top:0}
.headrace th{color:var(--soft);font-weight:500;border-top:0}
.headrace .right{text-align:right;white-space:nowrap}
.headrace .plot{position:relative;height:190px;margin:6px 14px 40px 48px;font-size:11px;color:var(--soft)}
.headrace .plot.low{height:90px;margin-bottom:22px}
.headrace .plot svg{display:block;width:100%;height:100%;overflow:visible}
.headrace .plot path{vector-effect:non-scaling-stroke;fill:none;stroke-linejoin:round;stroke-linecap:round}
.headrace .plot span{position:absolute;white-space:nowrap}
.headrace .x{top:100%;transform:translate(-50%,4px)}
.headrace .y{right:100%;transform:translate(-6px,-50%)}
.headrace .axis{top:100%;left:50%;transform:translate(-50%,21px)}
.headrace .legend{font-size:12px;color:var(--soft);display:flex;flex-wrap:wrap;gap:2px 12px;margin-bottom:10px}
.headrace .legend i{display:inline-block;width:9px;height:9px;border-radius:2px;margin-right:5px}
.headrace .bars{display:grid;grid-template-columns:fit-content(40%) 1fr auto;gap:3px 8px;align-items:center;
font-size:12.5px;font-variant-numeric:tabular-nums}
.headrace .bars span{overflow:hidden;text-overflow:ellipsis;white-space:nowrap}
.headrace .bars div{height:13px;border-radius:2px}
.headrace .heat td{text-align:center;border:0;padding:4px 2px;font-size:11.5px;white-space:nowrap}
.headrace .heat th{white-space:nowrap;max-width:9em;overflow:hidden;text-overflow:ellipsis;padding:4px}
.headrace .heat thead th{text-align:center}
)";

Html any_card(const char* opening, const Html& title, const Html& content, const Html& note) {
  if (content.empty()) return {};
  return tag(opening, (title.empty() ? Html() : tag("h3", title)) + content +
                          (note.empty() ? Html() : tag("p class=note", note)));
}

}  // namespace

Html::Html(std::string_view text) {
  for (const char c : printable(text)) {
    const bool is_special = std::string_view("&<>\"'$").find(c) != std::string_view::npos;
    markup_ += is_special ? formatted("&#{};", int{c}) : std::string{c};
  }
}

Html Html::trusted(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html operator+(Html first, const Html& second) { return std::move(first += second); }

Html tag(const std::string& opening, const Html& content) {
  return Html::trusted(formatted("<{}>{}</{}>", opening, content.markup(), opening.substr(0, opening.find(' '))));
}

Html section(const Html& title, const Html& cards) {
  return cards.empty() ? Html() : tag("h2", title) + tag("div class=cards", cards) + Html::trusted("\n");
}

Html folded_section(const Html& title, const Html& cards) {
  return cards.empty() ? Html() : tag("details", tag("summary", title) + tag("div class=cards", cards));
}

Html card(const Html& title, const Html& content, const Html& note) {
  return any_card("div class=card", title, content, note);
}

Html wide_card(const Html& title, const Html& content, const Html& note) {
  return any_card("div class='card wide'", title, content, note);
}

Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  if (rows.empty()) return {};
  Html head;
  for (const std::string& name : headings)
    head += name.starts_with('>') ? tag("th class=right", name.substr(1)) : tag("th", name);
  const bool has_headings = !std::ranges::all_of(headings, &std::string::empty);
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (size_t c = 0; c < row.size(); ++c)
      cells += tag(headings[c].starts_with('>') ? "td class=right" : "td", row[c]);
    body += tag("tr", cells);
  }
  return tag("div class=scroll",
             tag("table", (has_headings ? tag("thead", tag("tr", head)) : Html()) + tag("tbody", body)));
}

Html figures(const std::vector<Figure>& items) {
  Html all;
  for (const auto& [value, label] : items) all += tag("div class=figure", tag("b", value) + tag("span", label));
  return tag("div class=figures", all);
}

std::string number(double value) {
  if (std::isnan(value)) return "–";
  if (std::abs(value) < 1000 || std::abs(value) >= 1e12) return formatted("{:.4g}", value + 0.0);
  return (value < 0 ? "-" : "") + format_count(std::llround(std::abs(value)));
}

std::string percent(double share) { return formatted("{:.{}f}%", 100 * share, share > 0 && share < 0.001 ? 3 : 1); }

std::string fragment(const Html& title, const Html& subtitle, const Html& body) {
  // The last two classes keep a notebook from taking dollar signs for mathematics.
  return (tag("style", Html::trusted(std::string(kStyles))) +
          tag("div class='headrace tex2jax_ignore mathjax_ignore'",
              tag("h1", title) + tag("p class=soft", subtitle) + body))
      .markup();
}

}  // namespace html

std::string to_page(const std::string& fragment) {
  const size_t title = fragment.find("<h1>") + 4;
  return formatted(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{}</title></head>
<body style="margin:0;background:#f6f7f9">{}</body></html>
)",
                   fragment.substr(title, fragment.find("</h1>") - title), fragment);
}

}  // namespace headrace
