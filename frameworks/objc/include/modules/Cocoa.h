@import AppKit;
