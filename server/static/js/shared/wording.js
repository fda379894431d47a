// The API's messages name flags and commands. On a page they name the controls that do the same.

const READING_OPTIONS = {
  "id-column": "Id column",
  "title-column": "Title column",
  "text-column": "Text column",
  "label-column": "Label column",
  "header-row": "Header line",
  "date-order": "Dates",
  "id-prefix": "Start of ids",
  "ocr-language": "Language of scans",
  ocr: "Read scans",
  sheet: "Sheet",
  separator: "Separator",
  decimal: "Decimal mark",
  encoding: "Encoding",
  format: "Format",
  language: "Language",
  replace: "Let rows replace",
};
const FLAG = new RegExp(`--(${Object.keys(READING_OPTIONS).join("|")})\\b`, "g");

const SENTENCES = [
  [/ To give an opinion, leave `resolve` out\./, " Someone may have decided it meanwhile."],
  [/(\S+): Input should be a valid dictionary[^.]*\./g, "The “$1” is not in the form that nearfold expects."],
  [/(\S+): (?:Input|String|List) should (be|have)(?: a valid(?= ))?/g, "The “$1” must $2"],
  [/Choose with --\w+-column.*/, "Add it again to pick its columns."],
  [/--text-column can be repeated\./, "Add the file by itself to pick several text columns."],
  [/Add labels \(`nearfold label`.*/, "Label some documents in Search or Review, or measure on a test file."],
  [/Label some with `nearfold label`, or import labels\./, "Label some in Search or Review."],
  [/then run `nearfold classifier train .*?`/, "then choose Suggest labels in Review"],
  [/Train one with `nearfold train .*?`/, "Train one in Overview"],
  [/use the Boolean syntax \(.*\)/, "turn on Boolean"],
  [/Add its file again, without --no-originals/, "Add its file again"],
  [/without --ocr never/, "with --ocr on"],
  [/--header-row with the/, "--header-row to the"],
  [/--language auto gives/, "Setting --language auto gives"],
  [/([Pp])ass (?=--)/g, (_, first) => (first === "P" ? "Set " : "set ")],
  [FLAG, (_, name) => `the reading option “${READING_OPTIONS[name]}”`],
  [/(^|\. )the reading option/g, "$1The reading option"],
  [/(option “[^”]+”) (text|csv|auto|0|dmy\S*|point\S*)\b/g, "$1 to $2"],
];

export const onScreen = (message) => SENTENCES.reduce((text, [from, to]) => text.replace(from, to), message);
