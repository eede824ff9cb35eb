import type { Profile, Question } from "../../model/profile";

/** What the shell gives each view of a profile. */
export interface ViewProps {
  /** It sets the pace: a view asks its own questions again whenever this is a new one. */
  profile: Profile;
  question: Question;
  /** Empty unless there is a search that the server has not refused. */
  search: { search?: string; regex?: boolean };
  labels: readonly string[];
}
