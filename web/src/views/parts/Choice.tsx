interface Props<T> {
  label: string;
  value: T;
  options: readonly (readonly [value: NoInfer<T>, title: string])[];
  onChange: (value: NoInfer<T>) => void;
}

/** A few buttons, of which one is pressed. */
export function Segments<T>({ label, value, options, onChange }: Props<T>) {
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map(([option, title]) => (
        <button key={title} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {title}
        </button>
      ))}
    </fieldset>
  );
}

export function Select<T extends string>({ label, value, options, onChange }: Props<T>) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
      {options.map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}
