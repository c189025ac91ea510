/** A schema of Zod 4, ArkType, or another library that follows standardschema.dev. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Validated | Promise<Validated>;
    readonly jsonSchema?: {
      readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

/** What a library's schema makes of a value: the parsed value, or what is wrong with it. */
interface Validated {
  readonly value?: unknown;
  readonly issues?:
    | readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[]
    | undefined;
}

/** A library's schema, an object of those such as a Zod shape, or JSON Schema. */
export type Schema = StandardSchema | Record<string, any>;

/** What a schema gives. JSON Schema tells TypeScript nothing, and gives `Unknown`. */
export type Parsed<Given, Unknown = unknown> = 0 extends 1 & Given
  ? Unknown
  : Given extends StandardSchema
    ? NonNullable<Given["~standard"]["types"]>["output"]
    : string extends keyof Given
      ? Unknown
      : [keyof Given] extends [never]
        ? Unknown
        : Given extends Record<string, StandardSchema>
          ? { -readonly [Name in keyof Given]: Parsed<Given[Name]> }
          : Unknown;

/** The schema that the final answer must fit, for the `outputFormat` option. */
export type OutputFormat =
  { type: "json_schema"; schema: Schema } | StandardSchema | Record<string, StandardSchema>;

/** The type of `structuredOutput` for an {@link OutputFormat}. */
export type OutputOf<Format> = Format extends { type: "json_schema"; schema: infer Given }
  ? Parsed<Given>
  : Parsed<Format>;
