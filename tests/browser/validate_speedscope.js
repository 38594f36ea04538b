// node validate_speedscope.js FILE: fails unless FILE fits the schema that speedscope ships.
import Ajv from 'ajv';
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';

const read = path => JSON.parse(readFileSync(path, 'utf8'));
const schema = read(new URL('node_modules/speedscope/dist/release/file-format-schema.json', import.meta.url));
const ajv = new Ajv({strict: false});
const file = read(process.argv[2]);
assert(ajv.validate(schema, file), ajv.errorsText());
assert(!ajv.validate(schema, {...file, profiles: [{}]}), 'the schema accepts anything');

// What speedscope needs and its schema cannot say.
for (const {samples, weights, startValue, endValue} of file.profiles) {
  assert.equal(samples.length, weights.length);
  assert.equal(weights.reduce((sum, weight) => sum + weight, startValue), endValue);
  assert(samples.flat().every(frame => frame in file.shared.frames));
}
