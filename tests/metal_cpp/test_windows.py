"""Windowed programs, which draw a few frames, save them and exit."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own windows")

HALVES, TEN_BITS = {"FORMAT": "115"}, {"FORMAT": "90"}

CPP = r"""
#include <MetalKit/MetalKit.hpp>

struct Painter : MTK::ViewDelegate {
  void drawableSizeWillChange(MTK::View*, CGSize size) override {
    std::printf("%gx%g ", size.width, size.height);
  }
  void drawInMTKView(MTK::View* view) override {
    view->setClearColor({++frame * 0.2, 0.4, 1, 0});
    auto* commands = queue->commandBuffer();
    auto* encoder = commands->renderCommandEncoder(view->currentRenderPassDescriptor());
    if (frame == atoi(std::getenv("MISTAKE") ?: "0"))
      encoder->drawPrimitives(MTL::PrimitiveTypePoint, 0, 1);
    encoder->endEncoding();
    if (frame % 2 == 1) commands->presentDrawable(view->currentDrawable());
    commands->commit();
    if (frame % 2 == 0) view->currentDrawable()->present();
  }
  MTL::CommandQueue* queue = MTL::CreateSystemDefaultDevice()->newCommandQueue();
  int frame = 0;
};

struct Launcher : NS::ApplicationDelegate {
  void applicationDidFinishLaunching(NS::Notification*) override {
    auto* window = NS::Window::alloc()->init({{9, 9}, {7, 5}}, 0, NS::BackingStoreBuffered, false);
    auto* view = MTK::View::alloc()->init({}, painter.queue->device());
    if (auto* format = std::getenv("FORMAT"))
      view->setColorPixelFormat(MTL::PixelFormat(atoi(format)));
    view->setDelegate(&painter);
    window->setContentView(view);
    window->makeKeyAndOrderFront(nullptr);
  }
  void applicationWillTerminate(NS::Notification*) override { std::printf("%d", painter.frame); }
  Painter painter;
};

int main() {
  Launcher launcher;
  NS::Application::sharedApplication()->setDelegate(&launcher);
  NS::Application::sharedApplication()->run();
  return 9;
}
"""

OBJC = r"""
@import Cocoa;
@import MetalKit;

@interface Viewer : NSObject <MTKViewDelegate, NSApplicationDelegate>
@end
@implementation Viewer {
  id<MTLTexture> _picture;
}
- (void)applicationDidFinishLaunching:(NSNotification*)notification {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  NSError* error = nil;
  _picture = [[[MTKTextureLoader alloc] initWithDevice:device]
      newTextureWithContentsOfURL:[NSURL fileURLWithPath:@"picture.png"]
                          options:@{MTKTextureLoaderOptionSRGB : @NO,
                                    MTKTextureLoaderOptionOrigin : MTKTextureLoaderOriginBottomLeft}
                            error:&error];
  if (!_picture) exit(fputs(error.localizedDescription.UTF8String, stderr) < 0 ? 0 : 4);
  NSRect frame = NSMakeRect(0, 0, _picture.width, _picture.height);
  NSWindow* window = [[NSWindow alloc] initWithContentRect:frame styleMask:NSWindowStyleMaskTitled
                                                   backing:NSBackingStoreBuffered defer:NO];
  MTKView* view = [[MTKView alloc] initWithFrame:frame device:device];
  view.framebufferOnly = NO;
  view.delegate = self;
  [window.contentView addSubview:view];
  [window makeKeyAndOrderFront:nil];
}
- (void)mtkView:(MTKView*)view drawableSizeWillChange:(CGSize)size {}
- (void)drawInMTKView:(MTKView*)view {
  id<MTLCommandBuffer> commands = [[view.device newCommandQueue] commandBuffer];
  id<MTLBlitCommandEncoder> blit = [commands blitCommandEncoder];
  [blit copyFromTexture:_picture toTexture:view.currentDrawable.texture];
  [blit endEncoding];
  [commands presentDrawable:view.currentDrawable];
  [commands addCompletedHandler:^(id<MTLCommandBuffer> ended) {
    dispatch_async(dispatch_get_main_queue(), ^{ [view.window close]; });
  }];
  [commands commit];
}
- (BOOL)applicationShouldTerminateAfterLastWindowClosed:(NSApplication*)sender { return YES; }
@end

int main(void) {
  NS_VALID_UNTIL_END_OF_SCOPE Viewer* viewer = [Viewer new];
  NSApp.delegate = viewer;
  [NSApp run];
  return 9;
}
"""


def build(folder, name, source, compiler, *flags):
    tools = Path(subprocess.check_output(["anymetal", "config", "--tools-dir"], text=True).strip())
    (folder / name).write_text(source)
    frameworks = ["-framework", "MetalKit", "-framework", "AppKit"]
    subprocess.run(
        [tools / compiler, name, *flags, *frameworks, "-o", "app"], cwd=folder, check=True
    )
    return folder / "app"


def run(program, folder, **variables):
    environment = os.environ | {"ANYMETAL_FRAMES_DIR": "frames"} | variables
    return subprocess.run(
        [program], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def frames(folder):
    return [np.asarray(Image.open(path))[..., :3] for path in sorted((folder / "frames").iterdir())]


@pytest.fixture(scope="module")
def painter(tmp_path_factory):
    return build(tmp_path_factory.mktemp("painter"), "app.cpp", CPP, "g++", "-std=c++17")


@pytest.mark.parametrize(
    ("count", "variables"), [(3, {}), (2, {"ANYMETAL_FRAMES": "2"}), (3, HALVES), (3, TEN_BITS)]
)
def test_each_presented_frame_is_saved(painter, tmp_path, count, variables):
    result = run(painter, tmp_path, **variables)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"7x5 {count}", "")
    expected = [np.broadcast_to([51 * n, 102, 255], (5, 7, 3)) for n in range(1, count + 1)]
    np.testing.assert_array_equal(frames(tmp_path), expected)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"MISTAKE": "1"}, "a draw needs a pipeline"),
        ({"MISTAKE": "2"}, "a draw needs a pipeline"),
        ({"FORMAT": "204"}, "ASTC_4x4_LDR is not supported"),
        ({"ANYMETAL_FRAMES": "-1"}, "ANYMETAL_FRAMES is '-1'"),
        ({"ANYMETAL_FRAMES_DIR": "file/frames"}, "file/frames"),
    ],
)
def test_a_lost_frame_fails_the_program(painter, tmp_path, variables, message):
    (tmp_path / "file").touch()
    result = run(painter, tmp_path, **variables)
    assert result.returncode == 1
    assert message in result.stderr


def test_objective_c_shows_a_loaded_picture_until_its_window_closes(tmp_path):
    viewer = build(
        tmp_path,
        "app.m",
        OBJC,
        "clang",
        "-fobjc-arc",
        "-fmodules",
        f"-fmodules-cache-path={tmp_path}",
    )
    picture = np.random.default_rng(19).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    Image.fromarray(picture).save(tmp_path / "picture.png")
    result = run(viewer, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    np.testing.assert_array_equal(frames(tmp_path)[0], picture[::-1])

    (tmp_path / "picture.png").write_bytes(b"GIF89a")
    result = run(viewer, tmp_path)
    assert result.returncode == 4
    assert "PNG" in result.stderr
