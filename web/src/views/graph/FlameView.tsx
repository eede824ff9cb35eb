import { routes } from "../../api/client";
import { useMoreNodes, useZoomDetail } from "../../hooks/useDetail";
import { usePage } from "../../hooks/usePage";
import type { Profile } from "../../model/profile";
import { markedByServer } from "../../model/search";
import type { Parameters } from "../../model/state";
import { Notice } from "../parts/Notice";
import { FlamePane } from "./FlamePane";

/** A flame graph that fetches what a zoom lacks. `parameters` are those that `profile` answers. */
export function FlameView({ profile, parameters }: { profile: Profile; parameters: Parameters }) {
  const { shown, isLoading, failure } = useZoomDetail(routes.tree, parameters, profile, usePage().state.zoom);
  return (
    <>
      {failure && <Notice>Cannot load the detail: {failure.message}</Notice>}
      <FlamePane
        profile={shown}
        found={shown.search && markedByServer}
        isRefining={isLoading}
        onMore={useMoreNodes()}
      />
    </>
  );
}
