// JSX types for <voxveil-login>. Use them with: import type {} from "voxveil/react";
import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { VoxveilLogin } from "voxveil";

type Events = "voxveil-enrolled" | "voxveil-accepted" | "voxveil-failed";
type Listeners = { [Name in Events as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void };

export interface VoxveilLoginProps
  extends
    DetailedHTMLProps<HTMLAttributes<VoxveilLogin>, VoxveilLogin>,
    Partial<Pick<VoxveilLogin, "getTicket" | "sendToken" | "words">>,
    Listeners {
  server: string;
  mode?: "enroll" | "verify";
  user?: string | number;
  ticket?: string;
  assets?: string;
  seconds?: number | string;
  prompt?: "on" | "off";
  passkey?: "on" | "off";
  label?: string;
  notice?: string;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "voxveil-login": VoxveilLoginProps;
    }
  }
}
