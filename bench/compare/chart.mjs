// Draws the CPU time of each workload as bars, in an SVG that suits light and dark pages.

import { show } from "../measure.mjs";
import { label } from "./report.mjs";

const [LABELS, BARS, VALUES, LINE] = [170, 470, 60, 20];
const STYLE = `
  text { font: 12px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600; font-size: 13px }
  .page { fill: #fff } .us { fill: #0969da } .peer { fill: #8c959f } .floor { fill: #d0d7de }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .page { fill: #0d1117 } .us { fill: #4493f8 } .peer { fill: #6e7681 } .floor { fill: #30363d }
  }
`;

/** @param {import("./report.mjs").Result[]} results */
export function chart(results) {
  const shapes = [];
  let y = 0;
  for (const { workload, rows } of results) {
    y += LINE * 1.5;
    shapes.push(
      `<text class="title" x="12" y="${y}">${workload.title}: CPU, ${workload.figures[0].unit}</text>`,
    );
    const longest = Math.max(...rows.map(({ values }) => values[0]));
    for (const { contender, values } of rows) {
      y += LINE;
      const width = Math.ceil((values[0] / longest) * BARS);
      shapes.push(
        `<text x="${LABELS - 8}" y="${y}" text-anchor="end">${label(contender)}</text>` +
          `<rect class="${contender.role}" x="${LABELS}" y="${y - 11}" width="${width}" height="14" rx="2"/>` +
          `<text x="${LABELS + width + 6}" y="${y}">${show(values[0])}</text>`,
      );
    }
  }
  const size = `width="${LABELS + BARS + VALUES}" height="${y + LINE}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img">
<title>CPU time by workload; shorter is better</title>
<style>${STYLE}</style>
<rect class="page" ${size}/>
${shapes.join("\n")}
</svg>
`;
}
